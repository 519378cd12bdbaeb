"""Which JSON an XCom cannot carry."""

from __future__ import annotations

import math
import re
from typing import Any

# PostgreSQL refuses NUL, and a triggerer serves nobody while it tries again. UTF-8 has no lone surrogates.
_UNSTORABLE_CHARACTER = re.compile("[\x00\ud800-\udfff]")
# Airflow refuses a mapping with the first two, and reads one with the last as an encoded object.
_RESERVED_KEYS = ({"__classname__"}, {"__id__"}, {"__type", "__var"})
# Those of MessagePack, in which a task talks to its supervisor.
_INTEGERS = range(-(2**63), 2**64)


def find_unstorable(data: Any) -> str | None:
    """Describe a part of the data that Airflow would refuse or change, if there is one."""
    pending = [data]
    while pending:
        match value := pending.pop():
            case str() if found := _UNSTORABLE_CHARACTER.search(value):
                return f"the character U+{ord(found[0]):04X}"
            case int() if value not in _INTEGERS:
                return "an integer of over 64 bits"
            case float() if not math.isfinite(value):
                return "NaN or a number out of range"
            case list():
                pending += value
            case dict():
                if reserved := next((keys for keys in _RESERVED_KEYS if keys <= value.keys()), None):
                    return f"an object with {' and '.join(sorted(reserved))}, which Airflow reserves"
                pending += [*value, *value.values()]
    return None
