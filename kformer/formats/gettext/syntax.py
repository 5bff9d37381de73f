"""The grammar of a gettext catalogue, as `msgfmt` reads it.

Each entry knows its place in the text, so that it can be edited.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from kformer.formats.document import NOTE, State, Unit, has_stray_bytes
from kformer.formats.lines import MAX_LINE
from kformer.formats.notes import Notes

_ESCAPE = re.compile(r"\\(?:(?P<octal>[0-7]{1,3})|x(?P<hexadecimal>[0-9A-Fa-f]+)|(?P<letter>.))")
_ESCAPED_LETTERS = dict(zip('abfnrtv\\"', '\a\b\f\n\r\t\v\\"', strict=True))

_IN_STRING = r'[^"\\]|\\[0-7abfnrtv\\"]|\\x[0-9A-Fa-f]'
_FORM_NUMBER = r"\s*\[\s*\d{1,3}\s*]"
_STRING = rf'"(?P<string>(?:{_IN_STRING})*+)"'
_KEYWORD = rf"(?P<keyword>msg(?:ctxt|id_plural|id|str(?:{_FORM_NUMBER})?)|domain)"
_OBSOLETE = r"(?P<obsolete>#~(?!\|))"
_COMMENT = r"(?P<comment>#[^\r\n]*)"
_TOKEN = re.compile(rf"[\s\ufeff]*+(?:{_STRING}|{_KEYWORD}|{_OBSOLETE}|{_COMMENT}|(?P<other>.))")

_KEYWORDS_OF_ENTRY = re.compile(r"(msgctxt )?msgid (msgstr|msgid_plural( msgstr\[\d+])+)")
_NOT_VALID = "is not valid gettext; check the file with msgfmt"

_Token = tuple[str, str, int, int, int, bool]
"""A token's kind, text, line, start and stop, and whether it follows the `#~` of an obsolete entry.

The kind is `string`, `keyword` or `comment`. A plain tuple is much faster to make than a named one.
"""


@dataclass
class Field:
    """A keyword with its strings. `start` and `stop` are offsets in the file's text."""

    keyword: str
    line: int
    start: int
    stop: int
    strings: list[str] = field(default_factory=list)  # as written


@dataclass(eq=False, kw_only=True)
class Entry(Unit):
    """A `msgid` with its translation, and the fields and comments that they were read from."""

    fields: list[Field]
    comments: list[tuple[int, str]]  # each after its offset

    @property
    def is_header(self) -> bool:
        """Whether it is the entry with no source, whose translation is the catalogue's header."""
        return not self.source and self.state != "obsolete" and self.key is None

    @property
    def is_message_in_use(self) -> bool:
        """Whether it has a source, and is not obsolete."""
        return bool(self.source) and self.state != "obsolete"


def read_entries(lines: Iterable[str], codec: str, notes: Notes) -> Iterator[Entry]:
    """Yield the entries in a catalogue's lines, which must still have their ends.

    A numeric escape is a byte in `codec`. One that is no text becomes a lone surrogate.
    """
    for fields, comments, is_obsolete in _group_tokens(_tokens(lines, notes), notes):
        is_domain = len(fields) == 1 and fields[0].keyword == "domain"
        if not is_domain:
            _require_valid(fields, notes)
            yield _entry(fields, comments, is_obsolete, codec)


def _tokens(lines: Iterable[str], notes: Notes) -> Iterator[_Token]:
    """Yield the strings, keywords and comments in a catalogue's lines."""
    offset = 0
    for number, line in enumerate(lines, 1):
        is_obsolete = False
        for token in _TOKEN.finditer(line.rstrip()):
            kind = token.lastgroup or "other"
            if kind == "obsolete":
                is_obsolete = True
            elif kind != "other":
                start = offset + token.start(kind)
                stop = offset + token.end()
                yield kind, token[kind], number, start, stop, is_obsolete
            elif is_obsolete:
                break  # anything may follow `#~`
            else:
                raise notes.error(number, _NOT_VALID)
        offset += len(line)


def _group_tokens(
    tokens: Iterable[_Token], notes: Notes
) -> Iterator[tuple[list[Field], list[tuple[int, str]], bool]]:
    """Yield the fields and the comments of each entry, and whether it is obsolete."""
    fields: list[Field] = []
    comments: list[tuple[int, str]] = []
    is_obsolete = False
    for kind, text, line, start, stop, is_in_obsolete_line in tokens:
        can_begin_entry = kind == "comment" or (kind == "keyword" and not text.startswith("msgstr"))
        if can_begin_entry and fields and fields[-1].keyword.startswith(("msgstr", "domain")):
            yield fields, comments, is_obsolete
            fields = []
            comments = []

        if kind == "comment":
            comments.append((start, text))
        elif kind == "keyword":
            keyword = "".join(text.split())  # `msgstr [0]` is `msgstr[0]`
            fields.append(Field(keyword, line, start, stop))
            is_obsolete = is_in_obsolete_line
        elif fields:
            fields[-1].strings.append(text)
            fields[-1].stop = stop
        else:
            raise notes.error(line, _NOT_VALID)

        entry_start = comments[0][0] if comments else fields[0].start
        if stop - entry_start > MAX_LINE:
            problem = f"starts an entry of over {MAX_LINE:,} characters; shorten it"
            raise notes.error(fields[0].line if fields else line, problem)
    if fields:
        yield fields, comments, is_obsolete


def _require_valid(fields: list[Field], notes: Notes) -> None:
    """Refuse an entry whose keywords or forms are out of order, or lack their strings."""
    keywords = " ".join(each.keyword for each in fields)
    form_numbers = [int(number) for number in re.findall(r"\d+", keywords)]
    are_forms_in_order = form_numbers == list(range(len(form_numbers)))
    have_strings = all(each.strings for each in fields)
    if not (_KEYWORDS_OF_ENTRY.fullmatch(keywords) and are_forms_in_order and have_strings):
        raise notes.error(fields[0].line, f"starts an entry that {_NOT_VALID}")


def _entry(
    fields: list[Field], comments: list[tuple[int, str]], is_obsolete: bool, codec: str
) -> Entry:
    """Return the entry that some valid fields and their comments make."""
    texts = {each.keyword: unescaped(each.strings, codec) for each in fields}
    context = texts.get("msgctxt")
    msgid = fields[0] if context is None else fields[1]
    flag_lines = [text[2:] for _, text in comments if text.startswith(("#,", "#="))]
    flags = re.findall(r"[^\s,]+", " ".join(flag_lines))

    state: State = "approved"
    if is_obsolete:
        state = "obsolete"
    elif "fuzzy" in flags:
        state = "fuzzy"
    return Entry(
        line=msgid.line,
        source=texts["msgid"],
        plural=texts.get("msgid_plural"),
        forms=[text for keyword, text in texts.items() if keyword.startswith("msgstr")],
        state=state,
        key=context,
        context=context,
        flags=flags,
        is_own_draft=any(text.startswith(f"# {NOTE}") for _, text in comments),
        fields=fields,
        comments=comments,
    )


def unescaped(strings: Iterable[str], codec: str) -> str:
    """Return the text that a field's strings spell. Numeric escapes are bytes in `codec`."""
    text = "".join(_ESCAPE.sub(_character, string) for string in strings)
    if not has_stray_bytes(text):
        return text
    try:
        return text.encode(codec, "surrogateescape").decode(codec)
    except UnicodeError:
        return text


def _character(escape: re.Match[str]) -> str:
    """Return the character of an escape. A byte beyond ASCII becomes a surrogate, for now."""
    if escape["letter"]:
        return _ESCAPED_LETTERS.get(escape["letter"], escape[0])
    code = int(escape["octal"], 8) if escape["octal"] else int(escape["hexadecimal"][-2:], 16)
    byte = code & 0xFF
    return chr(byte if byte < 0x80 else 0xDC00 + byte)
