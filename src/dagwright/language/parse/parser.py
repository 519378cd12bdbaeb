"""YAML text becomes nodes. Built from the parser's events, so that limits apply before the cost is paid."""

import re
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

import yaml
from yaml.events import AliasEvent, DocumentEndEvent, MappingStartEvent, ScalarEvent, SequenceStartEvent

from dagwright.language.parse import limits
from dagwright.language.parse.nodes import Node, PythonName
from dagwright.language.problems import SourceError, SourceFile, Span, raise_all, suggest

YAML_TAG = "tag:yaml.org,2002:"
_TYPES = {YAML_TAG + name for name in ("null", "bool", "int", "float", "timestamp")}
_LONGEST_WORD = len("false")
_RESOLVER: Any = yaml.resolver.Resolver()
_COLLECTION_TAGS = {None, "!", *(YAML_TAG + name for name in ("map", "seq", "python/dict", "python/list"))}
_TUPLE_TAG = YAML_TAG + "python/tuple"
_NOT_A_KEY = "<not a key>"
_ENDS = (yaml.MappingEndEvent, yaml.SequenceEndEvent)
_HINTS = {
    "mapping values are not allowed": "Check the indentation, and quote text that holds ': '.",
    "cannot start any token": "Indent with spaces, not tabs, and quote text that starts with @, ` or %.",
    "tab character": "Indent with spaces, not tabs.",
    "did not find expected key": "Check the indentation and the quotes.",
    "did not find expected '-'": "Check the indentation and the quotes.",
    "did not find expected ','": "Close the bracket, or quote text that holds braces, such as {{ ds }} or ${NAME}.",
    "expected alphabetic or numeric": "Quote text that starts with * or &, such as a cron expression.",
    "unexpected end of stream": "Close the quote.",
    "nesting depth": f"The limit is {limits.NESTING} levels.",
    "unknown escape character": "Use single quotes around text with backslashes.",
}


def unquoted(text: str) -> Any:
    return text if len(text) > _LONGEST_WORD and text[0].isalpha() else _resolved(text)


@lru_cache(maxsize=4096)
def _resolved(text: str) -> Any:
    tag = _RESOLVER.resolve(yaml.ScalarNode, text, (True, False))
    # YAML 1.1 would read the time 12:30 as the number 750.
    if tag not in _TYPES or (":" in text and not tag.endswith("timestamp")):
        return text
    try:
        return tagged(tag, text)
    except ValueError:  # Such as 2026-02-30: whoever wants a date here will say what is wrong with it.
        return text


@lru_cache(maxsize=4096)
def unquoted_key(text: str) -> Any:
    """As `unquoted`, except that `on`, `no` and their like stay words."""
    value = unquoted(text)
    return text if isinstance(value, bool) and text.lower() not in ("true", "false") else value


def tagged(tag: str, text: str) -> Any:
    if tag in ("!", YAML_TAG + "str", YAML_TAG + "python/str", YAML_TAG + "python/unicode"):
        return text
    if tag.startswith(YAML_TAG + "python/name:"):
        return PythonName(tag.partition("python/name:")[2])
    if tag not in _TYPES and tag != YAML_TAG + "binary":
        raise ValueError(unknown_tag(tag))
    try:
        return yaml.constructor.SafeConstructor().construct_object(yaml.ScalarNode(tag, text))
    except (ValueError, LookupError, AttributeError, yaml.YAMLError):
        raise ValueError(f"{text!r} is not a valid {tag.removeprefix(YAML_TAG)}.") from None


def unknown_tag(tag: str) -> str:
    if tag in ("!and", "!or", "!join"):
        return f"The tag {tag} is from dag-factory 0.x; it is now the key '__{tag[1:]}__'. Run `dagwright migrate`."
    return (
        f"The YAML tag {tag.replace(YAML_TAG, '!!')} is unknown. "
        "Quote text that starts with '!', and use '__type__' for Python objects."
    )


@dataclass
class Document:
    root: Node
    errors: list[tuple[Any, SourceError]] = field(default_factory=list)
    """Errors that left the rest readable, each with the top-level key that it is under."""


def read_file(path: Path) -> SourceFile:
    try:
        with path.open("rb") as stream:
            size = path.stat().st_size
            data = stream.read() if size <= limits.FILE_BYTES else stream.read(2**16)
    except OSError as error:
        raise SourceError(Span(SourceFile(path)), f"The file cannot be read: {error.strerror}.") from None
    if size > limits.FILE_BYTES:
        message = f"The file is larger than the limit of {limits.FILE_BYTES // 2**20} MiB. Split it."
        raise SourceError(Span(SourceFile(path, data.decode(errors="replace"))), message)
    try:
        return SourceFile(path, yaml.reader.Reader(data).buffer[:-1].removeprefix("\ufeff"))
    except yaml.reader.ReaderError as error:
        file = SourceFile(path, data.decode(errors="replace"))
        if error.encoding == "unicode":
            before, message = file.text[: error.position], f"YAML does not allow the character U+{error.character:04X}."
        else:
            before, message = data[: error.position].decode(errors="replace"), "This character is not UTF-8."
        at = Span(file, before.count("\n") + 1, len(before) - before.rfind("\n"))
        raise SourceError(at, f"{message} Save the file as plain text with the encoding UTF-8.") from None


def parse(file: SourceFile) -> list[Document]:
    loader = yaml.CSafeLoader(file.text)
    documents = []
    room = limits.FILE_VALUES
    try:
        while (event := loader.get_event()) is not None:
            if type(event) is yaml.DocumentStartEvent:
                composer = _Composer(file, loader.get_event, room)
                documents.append(composer.document())
                room = composer.room - composer.size
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(file, error) from None
    except (yaml.YAMLError, UnicodeError) as error:
        raise SourceError(Span(file), f"This is not valid YAML: {error}") from None
    return [document for document in documents if document.root.value is not None]


def only_document(file: SourceFile, what: str) -> Node:
    """For a file that many DAGs share, which is of no use with any error in it."""
    documents = parse(file)
    if len(documents) > 1:
        raise SourceError(documents[1].root.at, f"{what} holds one YAML document. Remove the '---' above.")
    raise_all(error for document in documents for _, error in document.errors)
    return documents[0].root if documents else Node({}, file)


def _syntax_error(file: SourceFile, error: yaml.MarkedYAMLError) -> SourceError:
    problem = error.problem or ""
    opened = error.context_mark
    is_unclosed = "end of stream" in problem or "expected ':'" in problem
    mark = opened if opened and is_unclosed else error.problem_mark
    at = Span(file, mark.line + 1, mark.column + 1) if mark else Span(file)
    since = f" ({error.context} from line {opened.line + 1})" if opened and opened.line + 1 != at.line else ""
    hint = next((f" {hint}" for symptom, hint in _HINTS.items() if symptom in problem), "")
    if "".join(file.lines[at.line - 1 : at.line]).lstrip().startswith("```"):
        hint = " Remove the lines of backticks: they are Markdown's."
    for number in range(at.line, max(0, at.line - 3), -1):  # YAML may stumble only a line or two later.
        if odd := re.search(r":\xa0|^[ -]*\xa0", "".join(file.lines[number - 1 : number])):
            at, hint = Span(file, number, odd.end()), " This is a no-break space: replace it with an ordinary one."
    return SourceError(at, f"This is not valid YAML: {problem}{since}.{hint}")


class _Composer:
    def __init__(self, file: SourceFile, next_event: Any, room: int) -> None:
        self.file = file
        self.next_event = next_event
        self.errors: list[tuple[Any, SourceError]] = []
        self.top_key: Any = None
        self.anchors: dict[str, tuple[Node, int, int]] = {}
        self.size = 0
        self.room = room
        """The size at which the file has too many values of its own. Each takes hundreds of bytes of memory."""
        self.aliased = 0
        self.deepest = 0

    def document(self) -> Document:
        root = self.node(self.next_event(), None, 0)
        if self.size > self.room:
            raise self.overflow(root)
        while type(self.next_event()) is not DocumentEndEvent:
            pass
        return Document(root, self.errors)

    def node(self, event: Any, key_event: Any, depth: int) -> Node:
        if type(event) is ScalarEvent and event.anchor is None and event.tag is None and event.implicit[0]:
            text = event.value  # Most values are of this kind.
            self.size += 1 + len(text) // limits.CHARACTERS_PER_VALUE
            value = text if len(text) > _LONGEST_WORD and text[0].isalpha() else _resolved(text)
            return Node(value, self.file, event, key_event, text)
        if type(event) is AliasEvent:
            return self.alias(Node(None, self.file, event, key_event), depth)
        make = self.scalar if type(event) is ScalarEvent else self.collection
        if event.anchor is None:
            return make(event, key_event, depth)
        size, deepest = self.size, self.deepest
        self.deepest = depth
        node = make(event, key_event, depth)
        self.anchors[event.anchor] = (node, self.size - size, self.deepest - depth)
        self.deepest = max(deepest, self.deepest)
        return node

    def scalar(self, event: Any, key_event: Any, depth: int) -> Node:
        text = event.value
        self.size += 1 + len(text) // limits.CHARACTERS_PER_VALUE
        if event.tag is None and event.implicit[0]:
            return Node(unquoted(text), self.file, event, key_event, text)
        node = Node(text, self.file, event, key_event)
        return node if event.tag is None else node.holding(self.tagged(node))

    def collection(self, event: Any, key_event: Any, depth: int) -> Node:
        node = Node(None, self.file, event, key_event)
        self.size += 1
        self.descend(node, depth + 1)
        node.value = self.sequence(depth + 1) if type(event) is SequenceStartEvent else self.mapping(depth + 1)
        if self.errors and type(node.value) is dict and node.value.keys() == {_NOT_A_KEY}:
            node.value = "{{ '' }}"  # Jinja without quotes, which is reported. As text it causes no further problems.
        elif event.tag == _TUPLE_TAG:
            node.value = {
                "__type__": node.holding("builtins.tuple"),
                "__args__": node.holding([node.holding(node.value)]),
            }
        elif event.tag not in _COLLECTION_TAGS:
            self.report(node.at, unknown_tag(event.tag))
        return node

    def tagged(self, node: Node) -> Any:
        try:
            return tagged(node.event.tag, node.event.value)
        except ValueError as error:
            self.report(node.at, str(error))
            return node.event.value

    def descend(self, node: Node, depth: int) -> None:
        if depth > self.deepest:
            self.deepest = depth
            if depth > limits.NESTING:
                raise SourceError(node.at, f"Values are nested deeper than the limit of {limits.NESTING} levels.")

    def alias(self, node: Node, depth: int) -> Node:
        name = node.event.anchor
        if name not in self.anchors:
            hint = suggest(name, self.anchors, "An anchor must be complete before its first use.")
            self.report(node.at, f"There is no anchor {name!r}.{hint}")
            return node
        target, size, height = self.anchors[name]
        self.size += size
        self.aliased += size
        self.room += size - 1
        if self.aliased > limits.ALIASED_VALUES:
            raise SourceError(node.at, f"Aliases expand to more than the limit of {limits.ALIASED_VALUES:,} values.")
        self.descend(node, depth + height)
        return Node(target.value, self.file, target.event, node.key_event, target.written)

    def sequence(self, depth: int) -> list[Node]:
        items = []
        while type(event := self.next_event()) not in _ENDS:
            items.append(self.node(event, None, depth))
            if self.size > self.room:
                raise self.overflow(items[-1])
        return items

    def mapping(self, depth: int) -> dict[Any, Node]:
        entries: dict[Any, Node] = {}
        inherited: dict[Any, Node] = {}
        while type(event := self.next_event()) not in _ENDS:
            is_word = type(event) is ScalarEvent and event.implicit[0] and event.anchor is None
            key = unquoted_key(event.value) if is_word else self.unusual_key(event, depth)
            if depth == 1:
                self.top_key = key
            entry = self.node(self.next_event(), event, depth)
            if self.size > self.room:
                raise self.overflow(entry)
            if entry.written == "" and is_word and re.fullmatch(r"\w+:[^/:].*", event.value):
                self.report(entry.key_at, f"Put a space after the colon in {event.value!r}.")
            if is_word and key == "<<":
                self.inherit(entry, inherited)
            elif key in entries:
                first = entries[key].key_at.line
                hint = " Start each task with '- '." if key == "task_id" else ""
                self.report(entry.key_at, f"The key {key!r} is written twice; the first is on line {first}.{hint}")
            else:
                entries[key] = entry
        return inherited | entries if inherited else entries

    def unusual_key(self, event: Any, depth: int) -> Any:
        key = self.node(event, None, depth)
        if type(key.value) not in (dict, list):
            return key.value
        is_jinja = type(event) is MappingStartEvent and re.search(r"\{\{", self.file.lines[key.at.line - 1])
        self.report(key.at, "Put quotes around text that starts with '{{'." if is_jinja else "A key must be text.")
        return _NOT_A_KEY

    def inherit(self, source: Node, inherited: dict[Any, Node]) -> None:
        for parent in reversed(source.items()):
            if type(parent.value) is dict:
                inherited.update(parent.value)
            else:
                self.report(source.key_at, f"'<<' merges mappings, not {parent.shown()}.")

    def report(self, at: Span, message: str) -> None:
        self.errors.append((self.top_key, SourceError(at, message)))
        if len(self.errors) > limits.ERRORS:
            raise self.errors[0][1]

    def overflow(self, node: Node) -> SourceError:
        message = (
            f"The file has more than the limit of {limits.FILE_VALUES:,} values. Split it, or let a task read the data."
        )
        return SourceError(Span(self.file, node.at.line), message)
