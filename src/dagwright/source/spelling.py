"""What a misspelt word may stand for."""

from __future__ import annotations

import difflib
from collections.abc import Collection, Iterable


def closest(word: object, choices: Iterable[str], cutoff: float = 0.6) -> str | None:
    by_lowercase = {choice.lower(): choice for choice in choices}
    matches = difflib.get_close_matches(str(word)[:250].lower(), by_lowercase, n=1, cutoff=cutoff)
    return by_lowercase[matches[0]] if matches else None


def suggest(word: object, choices: Iterable[str], otherwise: str = "") -> str:
    """A sentence to append to a message."""
    match = closest(word, choices)
    return f" Did you mean {match!r}?" if match else f" {otherwise}".rstrip()


def misspelling_of(key: str, known: Collection[str]) -> str | None:
    """Tells a slip of the finger from another real key, where an unknown key is not in itself a mistake."""
    if key in known:
        return None
    spelt = key.lower().replace("-", "_").replace(" ", "_")
    allowed = 0 if len(key) < 5 else 1 if len(key) < 6 else 2
    # Connection ids differ by a letter or two on purpose: mysql_conn_id and mssql_conn_id.
    candidates = [name for name in sorted(known) if not (name.endswith("_conn_id") and key.endswith("_conn_id"))]
    distances = {name: _edits(spelt, name) for name in candidates if abs(len(name) - len(key)) <= allowed}
    return min((name for name in distances if distances[name] <= allowed), key=distances.__getitem__, default=None)


def _edits(first: str, second: str) -> int:
    """Insertions, deletions, replacements and swaps. difflib's ratio cannot tell `retrys` from another real key."""
    rows = [list(range(len(second) + 1))]
    for i, a in enumerate(first, 1):
        row = [i]
        for j, b in enumerate(second, 1):
            row.append(min(rows[-1][j] + 1, row[-1] + 1, rows[-1][j - 1] + (a != b)))
            if i > 1 and j > 1 and (a, first[i - 2]) == (second[j - 2], b):
                row[j] = min(row[j], rows[-2][j - 2] + 1)
        rows.append(row)
    return rows[-1][-1]
