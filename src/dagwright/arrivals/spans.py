"""Sets of instants, kept as their edges, so that years of consecutive partitions cost two numbers."""

from __future__ import annotations

import base64
import zlib
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any

NEVER = 2**62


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

    def __hash__(self) -> int:
        # Caches are asked at every poll, and must not read years of gaps for it.
        return hash((len(self.edges), self.edges[-1:]))

    def __iter__(self) -> Iterator[tuple[int, int]]:
        return zip(self.edges[::2], self.edges[1::2], strict=True)

    def __bool__(self) -> bool:
        return bool(self.edges)

    def __contains__(self, instant: int) -> bool:
        return bisect_right(self.edges, instant) % 2 == 1

    def __invert__(self) -> Spans:
        edges = self.edges[1:] if self.edges[:1] == (-NEVER,) else (-NEVER, *self.edges)
        return Spans(edges[:-1] if edges[-1:] == (NEVER,) else (*edges, NEVER))

    def __and__(self, other: Spans) -> Spans:
        # The longer is only sliced, so that years of gaps cost next to nothing against a few spans.
        shorter, longer = sorted((self, other), key=lambda spans: len(spans.edges))
        edges: list[int] = []
        for low, high in shorter:
            first, last = bisect_right(longer.edges, low), bisect_left(longer.edges, high)
            edges += (low,) * (first % 2) + longer.edges[first:last] + (high,) * (last % 2)
        return Spans(tuple(edges))

    def __or__(self, other: Spans) -> Spans:
        return ~(~self & ~other)

    def __sub__(self, other: Spans) -> Spans:
        return self & ~other

    def first_within(self, low: int, high: int) -> int | None:
        index = bisect_right(self.edges, low)
        first = low if index % 2 else self.edges[index] if index < len(self.edges) else high
        return first if first < high else None

    def split(self, instant: int) -> tuple[Spans, Spans]:
        """What lies before the instant, and the rest."""
        last, first = bisect_left(self.edges, instant), bisect_right(self.edges, instant)
        return Spans(self.edges[:last] + (instant,) * (last % 2)), Spans((instant,) * (first % 2) + self.edges[first:])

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

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: Any) -> Any:
        """A record stores it packed."""
        from pydantic_core import core_schema

        packing = core_schema.plain_serializer_function_ser_schema(cls.pack)
        return core_schema.no_info_plain_validator_function(cls.unpack, serialization=packing)


def union(many: Iterable[Spans]) -> Spans:
    return Spans.of(span for spans in many for span in spans)
