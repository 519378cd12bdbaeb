"""How much one file may ask for. docs/language.md states the same numbers."""

FILE_BYTES = 16 * 2**20
FILE_VALUES = 1_000_000
TASKS = 100_000
NESTING = 100
ALIASED_VALUES = 1_000_000
FOR_EACH_COPIES = 10_000
FOR_EACH_VALUES = 2_000_000
REFERENCES = 20
"""How deeply components, or values, may use each other."""

ERRORS = 1000
"""Reading a document or a list stops after so many."""

CHARACTERS_PER_VALUE = 100
"""Long text counts as several values, or a few aliases to it could fill the memory."""
