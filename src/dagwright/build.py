"""Stubs that `YamlBundle` stored in format 1 import `dagwright.build.bundle`."""

import sys

from dagwright.loader import bundle

sys.modules[f"{__name__}.bundle"] = bundle
