"""A rewrite as a unified diff."""

from __future__ import annotations

import difflib

from dagwright.migrate.rewriting import Rewrite


def unified_diff(rewrite: Rewrite, name: str, byte_order_mark: str) -> str:
    old, new = rewrite.before.lines, rewrite.after.lines
    old[0], new[0] = byte_order_mark + old[0], byte_order_mark + new[0]
    lines = [f"--- a/{name}\n", f"+++ b/{name}\n"]
    for group in _KnownMatches(rewrite, old, new).get_grouped_opcodes():
        (_, start, _, new_start, _), (_, _, end, _, new_end) = group[0], group[-1]
        lines.append(f"@@ -{start + 1},{end - start} +{new_start + 1},{new_end - new_start} @@\n")
        for kind, start, end, new_start, new_end in group:
            lines += [(" " if kind == "equal" else "-") + line for line in old[start:end]]
            lines += ["+" + line for line in new[new_start:new_end] if kind != "equal"]
    return "".join(line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines)


class _KnownMatches(difflib.SequenceMatcher[str]):
    """The edits say where each line went. Searching for that would take quadratic time in a repetitive file."""

    def __init__(self, rewrite: Rewrite, old: list[str], new: list[str]) -> None:
        super().__init__()
        self.blocks: list[difflib.Match] = []
        last = difflib.Match(-1, -1, 0)
        for index, line in enumerate(old):
            there = rewrite.after.line(rewrite.follow(rewrite.before.starts[index]))
            if new[there : there + 1] != [line] or there < last.b + last.size:
                continue
            if (last.a + last.size, last.b + last.size) == (index, there):
                self.blocks[-1] = last = last._replace(size=last.size + 1)
            else:
                self.blocks.append(last := difflib.Match(index, there, 1))
        self.blocks.append(difflib.Match(len(old), len(new), 0))

    def get_matching_blocks(self) -> list[difflib.Match]:
        return self.blocks
