"""The one form of what Dagwright stores: a dataclass as JSON, with the number of its format."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import is_dataclass
from functools import cache
from typing import TYPE_CHECKING, Any, ClassVar

if TYPE_CHECKING:
    from pydantic import TypeAdapter
    from typing_extensions import Self


class FormatError(RuntimeError):
    """Stored data is in a format that this release does not know."""


class Record:
    """Mix into a dataclass. Its fields' names and types are a stored format, which running tasks depend on.

    To change them, raise `FORMAT`, and extend `upgrade` unless the new fields have defaults.
    """

    FORMAT: ClassVar[int] = 1
    # The key that holds the number. Arrivals store it as "version".
    FORMAT_KEY: ClassVar[str] = "format"

    @classmethod
    def upgrade(cls, fields: dict[str, Any], stored_format: int) -> dict[str, Any]:
        """Turn the fields of an earlier format into today's."""
        return fields

    def dump(self) -> dict[str, Any]:
        return {self.FORMAT_KEY: self.FORMAT, **self._adapter().dump_python(self, mode="json")}

    @classmethod
    def load(cls, stored: Mapping[str, Any]) -> Self:
        fields = dict(stored) if isinstance(stored, Mapping) else {}
        found = fields.pop(cls.FORMAT_KEY, None)
        if found not in range(1, cls.FORMAT + 1):
            raise FormatError(
                f"The stored {cls.__name__} has format {found}, and this Dagwright reads up to format {cls.FORMAT}. "
                "Install the release that wrote it, or a later one."
            )
        record: Self = cls._adapter().validate_python(fields if found == cls.FORMAT else cls.upgrade(fields, found))
        return record

    @classmethod
    def load_if_any(cls, stored: Mapping[str, Any] | None) -> Self | None:
        return None if stored is None else cls.load(stored)

    @classmethod
    def prepare(cls) -> None:
        """Build now what the first `load` or `dump` of each imported record would."""
        if is_dataclass(cls):
            cls._adapter()
        for each in cls.__subclasses__():
            each.prepare()

    @classmethod
    @cache
    def _adapter(cls) -> TypeAdapter[Any]:
        from pydantic import TypeAdapter

        return TypeAdapter(cls)
