"""The YAML or TOML at the top of a page. Its title, its description and its language change."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import yaml

from kformer.documents.pages.passages import Passage
from kformer.formats.document import Original
from kformer.support.languages import language_of

_FENCED = re.compile(
    r"(?s)(?P<fence>---|\+\+\+)[ \t]*[\r\n](?P<body>.*?[\r\n])(?:\1|\.\.\.)[ \t]*(?:[\r\n]|$)"
)
_TOML_STRING = re.compile(r"""(?<![^\r\n])(?P<key>\w+) *= *(?P<value>"(?:[^"\\\r\n]|\\["\\])*")""")
_PLAIN_YAML = re.compile(r"[^\W\d_][\w ,.'-]*\w")

_PROSE_KEYS = ("title", "description")
_LANGUAGE_KEYS = ("lang", "language", "locale")


class Field(NamedTuple):
    key: str
    value: str
    start: int  # of the value as it is written
    stop: int


@dataclass(eq=False, kw_only=True)
class FieldPassage(Passage):
    is_yaml: bool

    def escaped(self, text: str) -> str:
        """Return the text in quotes, unless YAML reads it rightly without them."""
        if self.is_yaml and _PLAIN_YAML.fullmatch(text) and yaml.safe_load(text) == text:
            return text
        return json.dumps(text, ensure_ascii=False)


class FrontMatter:
    """A page's front matter. If it has none, this is empty and `stop` is 0."""

    def __init__(self, original: Original) -> None:
        self.stop = 0
        self.passages: list[FieldPassage] = []
        self.language: str | None = None
        self.language_place: tuple[int, int] | None = None

        fenced = _FENCED.match(original.text)
        if fenced is None:
            return
        is_yaml = fenced["fence"] == "---"
        fields = _yaml_fields(fenced) if is_yaml else list(_toml_fields(fenced))
        if fields is None:
            return
        self.stop = fenced.end()
        for field in fields:
            self._take(field, original, is_yaml)

    def _take(self, field: Field, original: Original, is_yaml: bool) -> None:
        key, value, start, stop = field
        written = original.text[start:stop].rstrip()
        if written.startswith(("&", "*", "!")):  # YAML's anchors, aliases and tags
            return
        if key in _LANGUAGE_KEYS and value in written and language_of(value):
            self.language = language_of(value)
            start += written.index(value)
            self.language_place = (start, start + len(value))
        elif key in _PROSE_KEYS and value.strip():
            line = original.line_at(start)
            stop = start + len(written)
            passage = FieldPassage(
                line=line, source=value.strip(), forms=[""], start=start, stop=stop, is_yaml=is_yaml
            )
            self.passages.append(passage)


def _yaml_fields(fenced: re.Match[str]) -> list[Field] | None:
    """Return the fields that hold strings, or None if the fences are only rules around text."""
    try:
        root = yaml.compose(fenced["body"], yaml.SafeLoader)
    except (yaml.YAMLError, RecursionError):  # it is kept as it is
        return []
    if not isinstance(root, yaml.MappingNode):
        return None
    offset = fenced.start("body")
    return [
        Field(key.value, node.value, offset + node.start_mark.index, offset + node.end_mark.index)
        for key, node in root.value
        if isinstance(node, yaml.ScalarNode)
    ]


def _toml_fields(fenced: re.Match[str]) -> Iterator[Field]:
    for found in _TOML_STRING.finditer(fenced.string, *fenced.span("body")):
        yield Field(found["key"], json.loads(found["value"], strict=False), *found.span("value"))
