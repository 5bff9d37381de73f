"""The YAML or TOML at the top of a page. Its title, its description and its language change."""

import json
import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import yaml

from kformer.documents.pages.passages import ICON, Passage, left_out
from kformer.documents.pages.templates import Foreign, masked
from kformer.formats.document import Original
from kformer.formats.inline import Codes
from kformer.support.languages import language_of
from kformer.text.markers import PLACEHOLDER

_PROSE_KEYS = ("title", "description")
_LANGUAGE_KEYS = ("lang", "language", "locale")

_OPENING_FENCE = r"(?P<fence>---|\+\+\+)[ \t]*[\r\n]"
_CLOSING_FENCE = r"(?:(?P=fence)|\.\.\.)[ \t]*(?:[\r\n]|$)"
_FENCED = re.compile(rf"(?s){_OPENING_FENCE}(?P<body>.*?[\r\n]){_CLOSING_FENCE}")
_LINE_START = r"(?<![^\r\n])"

_TOML_STRING = "|".join(
    [
        r'"""(?:[^\\]|\\[\s\S])*?"{3,5}',
        r"'''[\s\S]*?'{3,5}",
        r'"(?:[^"\\\r\n]|\\.)*"',
        r"'[^'\r\n]*'",
    ]
)
_TOML_KEY = r"""(?P<key>[\w."'-]++)"""
_TOML_FIELD = re.compile(rf"{_LINE_START}[ \t]*+{_TOML_KEY}[ \t]*=[ \t]*(?P<value>{_TOML_STRING})")

_PLAIN_YAML = re.compile(r"[^\W\d_][\w ,.'-]*\w")
_YAML_NULL = "tag:yaml.org,2002:null"

# A title or a description at any depth, in either syntax, and also where that is not valid.
_BEFORE_KEY = rf"(?:{_LINE_START}|[{{,.])[ \t-]*+"
_PROSE_KEY = rf"""(?P<key>["']?(?i:{"|".join(_PROSE_KEYS)})["']?)"""
_EMPTY_STRING = r"""(?:""|'')(?!["'])"""
_PROSE_FIELD = re.compile(rf"{_BEFORE_KEY}{_PROSE_KEY}[ \t]*[:=][ \t]*+(?!{_EMPTY_STRING})")
_NOT_PLAIN = "it is nested, is no plain string, or stands in front matter that is not valid"


class Field(NamedTuple):
    """A key of the front matter with its string."""

    key: str
    value: str
    key_start: int
    start: int  # of the value as it is written
    stop: int


@dataclass(eq=False, kw_only=True)
class FieldPassage(Passage):
    """A title or a description. Its range includes its quotes."""

    is_yaml: bool
    has_single_quotes: bool

    def escaped(self, text: str) -> str:
        """Return the text in quotes, unless YAML reads it rightly without them."""
        if self.is_yaml and _PLAIN_YAML.fullmatch(text) and yaml.safe_load(text) == text:
            return text
        if self.has_single_quotes and text.isprintable() and "'" not in text:
            return f"'{text}'"
        return json.dumps(text, ensure_ascii=False)


class FrontMatter:
    """A page's front matter. If it has none, this is empty and `stop` is 0.

    There is a passage for each title and description, also for those that can only be reported.
    """

    def __init__(self, original: Original) -> None:
        self.stop = 0
        self.passages: list[Passage] = []
        self.language: str | None = None
        self.language_place: tuple[int, int] | None = None
        self._original = original

        fenced = _FENCED.match(original.text)
        if fenced is None:
            return
        is_yaml = fenced["fence"] == "---"
        fields = _yaml_fields(fenced) if is_yaml else list(_toml_fields(fenced))
        if fields is None:
            return
        self.stop = fenced.end()
        for field in fields:
            if field.key in _LANGUAGE_KEYS:
                self._take_language(field)
            elif _is_prose(field) and field.value.strip():
                self._take_prose(field, is_yaml)
        self._report_other_prose(fields)

    def _take_language(self, field: Field) -> None:
        language = language_of(field.value)
        start = self._original.text.find(field.value, field.start, field.stop)
        if language and start >= 0:
            self.language = language
            self.language_place = (start, start + len(field.value))

    def _take_prose(self, field: Field, is_yaml: bool) -> None:
        written = self._original.text[field.start : field.stop].rstrip()
        codes = Codes()
        for icon in ICON.findall(field.value):
            codes.add(icon, icon, PLACEHOLDER)
        passage = FieldPassage(
            line=self._original.line_at(field.start),
            source=field.value.strip(),
            forms=[""],
            codes=codes,
            start=field.start,
            stop=field.start + len(written),
            is_yaml=is_yaml,
            has_single_quotes=written.startswith("'"),
        )
        self.passages.append(passage)

    def _report_other_prose(self, fields: list[Field]) -> None:
        """Add a report for each title and description that is not among the fields."""
        text = self._original.text[: self.stop]
        read = [Foreign(field.start, field.stop) for field in fields]
        read += [Foreign(field.key_start, field.start) for field in fields if _is_prose(field)]
        for found in _PROSE_FIELD.finditer(masked(text, read)):
            self.passages.append(left_out(self._original, *found.span("key"), _NOT_PLAIN))


def _is_prose(field: Field) -> bool:
    return field.key.lower() in _PROSE_KEYS  # Hugo also takes `Title`


def _yaml_fields(fenced: re.Match[str]) -> list[Field] | None:
    """Return the top-level scalars, or None if the fences are only rules around text."""
    try:
        root = yaml.compose(fenced["body"], yaml.SafeLoader)
    except (yaml.YAMLError, RecursionError):  # it is kept as it is
        return []
    if not isinstance(root, yaml.MappingNode):
        return None

    offset = fenced.start("body")
    fields = []
    for key, node in root.value:
        if not (isinstance(key, yaml.ScalarNode) and isinstance(node, yaml.ScalarNode)):
            continue
        start = offset + node.start_mark.index
        if fenced.string.startswith(("&", "*", "!"), start):  # an anchor, an alias or a tag
            continue
        field = Field(
            key=key.value,
            value=node.value,
            key_start=offset + key.start_mark.index,
            start=start,
            stop=offset + node.end_mark.index,
        )
        if node.tag == _YAML_NULL:  # such as `description: null`
            field = field._replace(value="")
        fields.append(field)
    return fields


def _toml_fields(fenced: re.Match[str]) -> Iterator[Field]:
    """Yield each valid string whose key starts a line."""
    for found in _TOML_FIELD.finditer(fenced.string, *fenced.span("body")):
        try:
            value = tomllib.loads(f"value = {found['value']}")["value"]
        except tomllib.TOMLDecodeError:
            continue
        yield Field(
            key=found["key"].strip("\"'"),
            value=value,
            key_start=found.start("key"),
            start=found.start("value"),
            stop=found.end("value"),
        )
