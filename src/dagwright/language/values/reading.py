"""What is common to reading any value: its surroundings, and the `Shape` that an annotation stands for."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Container, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import timezone, tzinfo
from typing import Any

from dagwright.language.extension import TaskTemplate
from dagwright.language.parse.nodes import Node
from dagwright.language.problems import ProblemReport, SourceError
from dagwright.language.values.signatures import Signature


@dataclass(frozen=True)
class Rendered:
    """The arguments that Airflow renders with Jinja at run time. `names` is None when it renders them all."""

    names: Container[str] | None = ()
    endings: tuple[str, ...] = ()

    def __contains__(self, name: str) -> bool:
        return self.names is None or name in self.names


NOT_RENDERED = Rendered()


def rendered_by(owner: Any, outer: Slot | None = None) -> Rendered:
    if outer is not None and outer.template_endings is not None:
        return Rendered(None)
    fields, endings = getattr(owner, "template_fields", ()), getattr(owner, "template_ext", ())
    if not isinstance(fields, Iterable) or not isinstance(endings, Iterable):  # Properties: known only per instance.
        return Rendered(None)
    return Rendered({fields} if isinstance(fields, str) else set(fields), tuple(endings))


@dataclass
class Scope(ABC):
    """What all the values of one DAG share.

    Arguments hold values, which may be objects with arguments of their own. `read_keywords` is the way back up, and
    `ArgumentReader` implements it.
    """

    zone: tzinfo = timezone.utc
    make_template: Callable[[Node], TaskTemplate] | None = None
    report: ProblemReport = field(default_factory=ProblemReport)
    """For warnings. Errors are raised."""
    has_objects: bool = False
    """Set once a value is an arbitrary Python object, which Airflow may be unable to store."""
    unstorable: list[Node] = field(default_factory=list)
    """Values that PostgreSQL refuses in JSON, should Airflow store them with the DAG."""

    @abstractmethod
    def read_keywords(
        self,
        signature: Signature,
        entries: Mapping[Any, Node],
        rendered: Rendered = NOT_RENDERED,
        is_lenient: bool = False,
        other_keys: Iterable[str] = (),
    ) -> dict[str, Any]:
        """Read every entry, and raise all errors together. `is_lenient` passes a value that fits no annotation."""


@dataclass(slots=True)
class Slot:
    """The argument that a value is read for."""

    name: str
    scope: Scope
    template_endings: tuple[str, ...] | None = None
    """None unless Airflow renders this argument; then the endings that make text the name of a template file."""
    is_providers: bool = False
    """Whether a provider wrote the annotation. Many take more than theirs say."""

    def is_template(self, value: object) -> bool:
        if self.template_endings is None or not isinstance(value, str):
            return False
        return "{{" in value or "{%" in value or value.endswith(self.template_endings)


class Mismatch(SourceError):
    """The value is of another kind altogether, so another member of a union may take it."""


class Shape(ABC):
    """How values are read for one annotation."""

    wanted = "a value"
    native: tuple[type, ...] = ()
    """The YAML values that fit as they are. In a union, such a fit wins over any conversion."""
    json_types = ""
    examples: tuple[str, ...] = ()
    reads_objects = False
    """Whether `read` also wants `__type__` mappings and Python objects, which otherwise bypass it."""

    @abstractmethod
    def read(self, node: Node, slot: Slot) -> Any: ...

    def schema(self) -> dict[str, Any]:
        """The JSON Schema of the values that `read` takes."""
        types = self.json_types.split()
        typed = {"type": types[0] if len(types) == 1 else types} if types else {}
        return {**typed, "examples": list(self.examples)} if self.examples else typed

    def mismatch(self, node: Node, slot: Slot) -> Mismatch:
        hint = ""
        if isinstance(node.value, str) and "{{" in node.value and "${{" not in node.value:
            hint = " Airflow does not render Jinja in this argument."
        elif isinstance(node.value, str) and node.value.startswith("$"):
            hint = " Is that variable set?"
        return Mismatch(node.at, f"{slot.name!r} must be {self.wanted}, not {node.shown()}.{hint}")
