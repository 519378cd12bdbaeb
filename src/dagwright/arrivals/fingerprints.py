"""The files that each partition last ran with, for `on_change: rerun`. They are stored in pages."""

from __future__ import annotations

from collections.abc import Mapping
from functools import lru_cache
from itertools import groupby

from dagwright.arrivals.cursor import Cursor
from dagwright.arrivals.rules import Rules
from dagwright.arrivals.stored import FILES_KEY, Store, unversioned, versioned

_PER_PAGE = 500
_PAGES_HELD = 8


class Fingerprints:
    """Only the controller's task writes them. Those taken under an earlier `cursor.watch_number` do not count."""

    def __init__(self, store: Store, rules: Rules, cursor: Cursor) -> None:
        self._store = store
        self._rules = rules
        self._cursor = cursor
        self._page = lru_cache(maxsize=_PAGES_HELD)(self._read)

    def of(self, begins: int) -> str | None:
        return self._page(self._key(begins), self._cursor.watch_number).get(str(begins))

    def record(self, fingerprints: Mapping[int, str]) -> None:
        if not self._rules.rerun:
            return
        number = self._cursor.watch_number
        for key, group in groupby(sorted(fingerprints), self._key):
            page = self._page(key, number)
            page |= {str(begins): fingerprints[begins] for begins in group}
            self._store.set(key, versioned({"watch_number": number, "fingerprints": page}))

    def _key(self, begins: int) -> str:
        return f"{FILES_KEY}/{begins // (_PER_PAGE * self._rules.grid.pace)}"

    def _read(self, key: str, watch_number: int) -> dict[str, str]:
        data = self._store.get(key)
        is_current = data and unversioned(data, "fingerprints")["watch_number"] == watch_number
        return dict(data["fingerprints"]) if is_current else {}
