import importlib
import inspect
import re
import sys
from types import ModuleType

import pytest

from dagwright.compat import patches
from dagwright.compat.patches import Patch
from dagwright.compat.version import AIRFLOW

pytestmark = pytest.mark.newest


@pytest.mark.parametrize("patch", [each for each in patches.PATCHES if each.is_needed], ids=lambda each: each.target)
def test_each_target_is_where_its_patch_expects_it(patch):
    assert patch.problem is None


@pytest.mark.skipif(AIRFLOW < (3, 3), reason="Earlier releases no longer change.")
@pytest.mark.parametrize("module", patches.PRIVATE_NAMES)
def test_each_private_name_is_still_in_its_module(module):
    words = re.findall(r"\w+", inspect.getsource(importlib.import_module(module)))
    assert set(patches.PRIVATE_NAMES[module]).difference(words) == set()


@pytest.fixture
def service(monkeypatch):
    class Service:
        def run(self, job):
            return job

        @classmethod
        def make(cls, job):
            return cls, job

        @staticmethod
        def find(job):
            return job

    monkeypatch.setitem(sys.modules, "engine", module := ModuleType("engine"))
    module.Service = Service
    return Service


@pytest.mark.parametrize("name", ["run", "make", "find"])
def test_a_patch_is_applied_once_and_keeps_the_kind_of_method(service, name):
    before, kind = getattr(service(), name)(1), type(inspect.getattr_static(service, name))
    patch = Patch(f"engine:Service.{name}", ("job",), "", since=(2, 0))
    assert [patch.wrap(lambda original, *arguments: [original(*arguments)]) for _ in "ab"] == [True, True]
    assert (getattr(service(), name)(1), type(inspect.getattr_static(service, name))) == ([before], kind)


@pytest.mark.parametrize(
    ("target", "parameter"),
    [("gone:Service.run", "job"), ("engine:Service.gone", "job"), ("engine:Service.run", "task")],
)
def test_a_patch_whose_target_has_moved_is_reported_and_left_out(service, monkeypatch, caplog, target, parameter):
    monkeypatch.setattr(patches, "PATCHES", [patch := Patch(target, (parameter,), "It walks.", (2, 0))])
    assert not patch.wrap(print)
    assert patches.problems() == [f"Dagwright cannot patch {target} in this Airflow. It walks."]
    assert (service().run(1), "It walks." in caplog.text) == (1, True)
