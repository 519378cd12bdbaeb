"""Sets of instants, kept as their edges, so that years of consecutive partitions cost two numbers."""

from __future__ import annotations

import base64
import zlib
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import accumulate, pairwise


@dataclass(frozen=True)
class Spans:
    """Half-open spans. `edges` ascend, and alternate between a span's first instant and the one after its last."""

    edges: tuple[int, ...] = ()

    @classmethod
    def of(cls, spans: Iterable[tuple[int, int]]) -> Spans:
        edges: list[int] = []
        for low, high in sorted(span for span in spans if span[0] < span[1]):
            if edges and low <= edges[-1]:
                edges[-1] = max(edges[-1], high)
            else:
                edges += low, high
        return cls(tuple(edges))

    def __iter__(self) -> Iterator[tuple[int, int]]:
        return zip(self.edges[::2], self.edges[1::2], strict=True)

    def __bool__(self) -> bool:
        return bool(self.edges)

    def __contains__(self, instant: int) -> bool:
        return bisect_right(self.edges, instant) % 2 == 1

    def __or__(self, other: Spans) -> Spans:
        return Spans.of([*self, *other])

    def __and__(self, other: Spans) -> Spans:
        return Spans(tuple(edge for low, high in other for edge in self._within(low, high)))

    def __sub__(self, other: Spans) -> Spans:
        if not self or not other:
            return self
        return self & Spans.of(Spans((self.edges[0], *other.edges, self.edges[-1])))

    def moved(self, move_low: Callable[[int], int], move_high: Callable[[int], int]) -> Spans:
        return Spans.of((move_low(low), move_high(high)) for low, high in self)

    def pack(self) -> str:
        """Short text. The distances between edges are mostly the same few numbers, so they compress well."""
        if not self:
            return ""
        steps = " ".join(str(later - earlier) for earlier, later in pairwise((0, *self.edges)))
        return base64.b64encode(zlib.compress(steps.encode(), 9)).decode()

    @classmethod
    def unpack(cls, text: str) -> Spans:
        return cls(tuple(accumulate(map(int, zlib.decompress(base64.b64decode(text)).split())))) if text else cls()

    def _within(self, low: int, high: int) -> list[int]:
        first, last = bisect_right(self.edges, low), bisect_left(self.edges, high)
        return [low] * (first % 2) + list(self.edges[first:last]) + [high] * (last % 2)
