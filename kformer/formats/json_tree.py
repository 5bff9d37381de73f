"""JSON as values that know their places in the text, so that edits can be spliced in."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from kformer.formats.document import MAX_DEPTH, Edit, Original

_STRING = r'"(?:[^"\\]|\\.)*+"'
_KEY = rf"(?P<key>{_STRING})\s*+:"
_BRACKET = r"(?P<open>[{\[])|(?P<close>[]}])"
_CONSTANT = r'[^][{}\s,"]+'
_TOKEN = re.compile(f"{_KEY}|(?P<string>{_STRING})|{_BRACKET}|{_CONSTANT}")

Key = str | int  # in an object, or in an array


@dataclass(eq=False, slots=True)
class Value:
    """A string, an object, an array, or a constant such as a number."""

    kind: str  # one of those four words
    key: Key
    parent: "Value | None"
    start: int  # of its key, if it is in an object
    stop: int
    text: str = ""  # a string's content, or a constant as it is written
    members: dict[Key, "Value"] = field(default_factory=dict)

    @property
    def string(self) -> str:
        """The content if this is a string, and else nothing."""
        return self.text if self.kind == "string" else ""

    def string_at(self, key: Key) -> str:
        """Return the content of a member, if there is one and it is a string."""
        member = self.members.get(key)
        return member.string if member else ""

    def path(self) -> tuple[Key, ...]:
        """Return the keys that lead to this value from the top of the file."""
        return (*self.parent.path(), self.key) if self.parent else ()

    def at(self, path: tuple[Key, ...]) -> "Value | None":
        """Return the value that these keys lead to."""
        value: Value | None = self
        for key in path:
            value = value and value.members.get(key)
        return value

    def walk(self) -> Iterator["Value"]:
        """Yield this value and all that are within it."""
        waiting = [self]
        while waiting:
            value = waiting.pop()
            yield value
            waiting += value.members.values()


@dataclass(slots=True)
class Dotted:
    """A file's values by their dotted paths: `{"a": {"b": …}}` and `{"a.b": …}` are one."""

    value: Value | None = None
    below: dict[str, "Dotted"] = field(default_factory=dict)

    @classmethod
    def of(cls, root: Value) -> "Dotted":
        """Return the places of all values of a file."""
        dotted = cls()
        dotted.add(root)
        return dotted

    def add(self, value: Value) -> None:
        """Put a value at this place, and its members below it."""
        self.value = value
        for key, member in value.members.items():
            place = self
            for step in str(key).split("."):
                place = place.below.setdefault(step, Dotted())
            place.add(member)

    def at(self, key: Key) -> "Dotted":
        """Return the place of a key, which is empty if the file has nothing there."""
        place = self
        for step in str(key).split("."):
            place = place.below.get(step) or Dotted()
        return place


class Constant(NamedTuple):
    """A number, `true`, `false` or `null`, to be written as it was: `1e400` is no float."""

    text: str


Content = str | Constant | list["Content"] | dict[Key, "Content"]


def parse_json(original: Original) -> Value:
    """Return the object at the top of a file. Of two members with one key, the last counts."""
    _require_valid(original)
    top = Value("array", "", None, 0, 0)
    parents = [top]
    key: re.Match[str] | None = None
    for token in _TOKEN.finditer(original.text):
        if token["key"]:
            key = token
        elif token["close"]:
            parents.pop().stop = token.end()
        else:
            value = _add_value(parents[-1], key, token)
            key = None
            if token["open"]:
                parents.append(value)
        if len(parents) > MAX_DEPTH + 1:
            line = original.line_at(token.start())
            raise original.notes.error(line, f"nests over {MAX_DEPTH} deep")
    root = top.members[0]
    root.parent = None
    if root.kind != "object":
        problem = 'does not open an object of messages, such as {"open": "Open"}'
        raise original.notes.error(1, problem)
    return root


def _require_valid(original: Original) -> None:
    try:
        json.loads(original.text, strict=False, parse_int=str)  # `int` would refuse a huge number
    except json.JSONDecodeError as error:
        problem = f"is not valid JSON ({error.msg}); correct it"
        raise original.notes.error(error.lineno, problem) from None
    except RecursionError:
        raise original.notes.error(1, f"starts a value that nests over {MAX_DEPTH} deep") from None


def _add_value(parent: Value, key: re.Match[str] | None, token: re.Match[str]) -> Value:
    """Add the value that begins with this token to its parent, and return it."""
    name = json.loads(key["key"], strict=False) if key else len(parent.members)
    start = (key or token).start()
    value = Value("constant", name, parent, start=start, stop=token.end(), text=token[0])
    if token["open"]:
        value.kind = "object" if token[0] == "{" else "array"
    elif token["string"]:
        value.kind = "string"
        value.text = json.loads(token[0], strict=False)
    parent.members[name] = value
    return value


class JsonWriter:
    """Makes the edits that add members to a file's objects, in the file's own layout."""

    def __init__(self, file: Original, indent: str) -> None:
        self._file = file
        self._indent = indent

    def inserted(self, members: Mapping[Key, Content], following: Value) -> Edit:
        """Return the edit that puts new members before one that is there."""
        line = self._file.before(following.start)
        text = f"{self._members(members, line)},{line or ' '}"
        return Edit(following.start, following.start, text)

    def appended(self, members: Mapping[Key, Content], parent: Value) -> Edit:
        """Return the edit that puts new members at the end of an object."""
        if parent.members:
            last = max(parent.members.values(), key=lambda member: member.start)
            line = self._file.before(last.start)
            return Edit(last.stop, last.stop, f",{line or ' '}{self._members(members, line)}")
        own_line = self._file.before(parent.start) if parent.parent else ""
        outer = own_line or self._file.line_end(0)
        inner = outer + self._indent
        return Edit(parent.stop - 1, parent.stop - 1, inner + self._members(members, inner) + outer)

    def _members(self, members: Mapping[Key, Content], line: str) -> str:
        """Return members as text. `line` is the line end and indent between two, or nothing."""
        texts = (
            f"{self._string(str(key))}: {self._value(value, line)}"
            for key, value in members.items()
        )
        return f",{line or ' '}".join(texts)

    def _value(self, value: Content, line: str) -> str:
        if isinstance(value, Constant):
            return value.text
        if isinstance(value, str):
            return self._string(value)
        if not value:
            return json.dumps(value)
        inner = line and line + self._indent
        if isinstance(value, dict):
            return f"{{{inner}{self._members(value, inner)}{line}}}"
        items = f",{inner or ' '}".join(self._value(item, inner) for item in value)
        return f"[{inner}{items}{line}]"

    def _string(self, text: str) -> str:
        if not self._file.codec.startswith("utf"):
            return json.dumps(text)
        return json_string(text)


def json_string(content: object) -> str:
    """Return JSON that shows letters as they are. Half a surrogate pair stays an escape."""
    text = json.dumps(content, ensure_ascii=False)
    return text.encode(errors="backslashreplace").decode()
