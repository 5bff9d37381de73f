"""HTML: each block with its inline tags, and the attributes that people read."""

import bisect
import html
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from html.parser import HTMLParser
from itertools import accumulate
from typing import Any, NamedTuple

from kformer.formats.document import MAX_DEPTH, Edit, Filled, Original, Unit
from kformer.formats.inline import Codes
from kformer.formats.templates import IN_HTML, masked, with_tokens
from kformer.languages import Languages, language_of
from kformer.text.markers import AFTER_WORD, CLOSE, LAYOUT, OPEN, PLACEHOLDER

_VOID = "area base br col embed hr img input link meta source track wbr".split()  # noqa: SIM905
_NO_PROSE = "code kbd math pre samp script style svg textarea tt var".split()  # noqa: SIM905
_INLINE = re.compile(
    "a|abbr|acronym|b|bd[io]|big|br|cite|code|data|del|dfn|em|font|i|img|input|ins|kbd|mark|math|nobr|q|s|samp|small|"
    "span|strike|strong|su[bp]|svg|time|tt|u|var|wbr"
)
_ENDED_BY = {"p": f"(?!(?:{_INLINE.pattern}|button|label|select)$).+", "li": "li", "option": "option"}
_ENDED_BY |= {"dd": "d[dt]", "dt": "d[dt]", "td": "t[dhr]", "th": "t[dhr]", "tr": "tr"}
_ATTRIBUTE = re.compile(r"""[\s"'/]([^\s"'>/=]+)\s*=\s*("[^"]*(?=")|'[^']*(?=')|[^\s>]+)""")
_FIXED_SPACE = re.compile("(&nbsp;|\xa0)")
_KEEPS_TEXT = re.compile(r"(?<!\S)(?:notranslate|material-(?:icons|symbols)\S*)(?!\S)")  # an icon's text is its name
FRONT_MATTER = re.compile(r"(?s)(---|\+\+\+)[ \t]*[\r\n](.*?[\r\n])(?:\1|\.\.\.)[ \t]*(?:[\r\n]|$)")
_LETTER = re.compile(r"[^\W\d_]")


class Piece(NamedTuple):
    kind: str  # of span; empty for prose
    start: int
    stop: int


@dataclass(eq=False, kw_only=True)
class Passage(Unit):
    start: int
    stop: int
    quote: str | None = None  # an attribute's, which may be empty
    tags: dict[str, Piece] = field(default_factory=dict)  # for each token

    def escaped(self, text: str) -> str:
        quote = self.quote or '"' * (self.quote is not None)
        table = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"} | {x: html.escape(x) for x in quote})
        written = self.codes.filled(text, lambda prose: prose.translate(table))
        return f'"{written}"' if self.quote == "" else written


class Html:
    done, is_resumable = "passages translated", False

    def __init__(self, original: Original) -> None:
        self.original = self.result = original
        front = FRONT_MATTER.match(original.text)
        reader = Reader(original, masked(original.text, IN_HTML), front.end() if front else 0, len(original.text))
        self.units: Sequence[Passage] = reader.passages
        self._language_places, self.languages = reader.language_places, Languages(reader.language)

    def plurals(self, language: str | None) -> None:
        return None

    def written(self, translations: Mapping[Passage, Filled], language: str | None) -> bytes:
        """A page that names no encoding stays ASCII, which every browser reads alike."""
        edits = [edit._replace(text=edit.text.format(language)) for edit in self._language_places if language]
        text = self.original.edited([*edits, *passage_edits(self.original, translations)])
        is_ascii = self.original.text.isascii() and not self.original.has_bom and not declared_encoding(text[:4096])
        return text.encode("ascii", "xmlcharrefreplace") if is_ascii else self.original.encoded(text)


def declared_encoding(start: str) -> str | None:
    """Browsers take Latin-1 and ASCII for Windows-1252."""
    found = re.search(r"""(?i)<(?:meta[^<>]*charset|\?xml[^<>]*encoding)\s*=\s*["']?([\w.-]+)""", start)
    return found and re.sub("(?i)^(iso-8859-1|latin-?1)$", "cp1252", found[1])


def passage_edits(original: Original, translations: Mapping[Any, Filled]) -> list[Edit]:
    """An attribute of an inline tag moves with that tag."""
    changed = {unit: forms[0] for unit, (forms, *_) in translations.items() if forms[0] != unit.source}
    edits = {x.start: Edit(x.start, x.stop, x.escaped(text), x) for x, text in changed.items() if x.quote is not None}
    starts = sorted(edits)
    for unit in (unit for unit in changed if unit.quote is None):
        for token, (_, start, stop) in unit.tags.items():
            own = [edits.pop(at) for at in starts[bisect.bisect(starts, start) : bisect.bisect(starts, stop)]]
            unit.codes.written[token] = [original.part(start, stop, own)]
        edits[-1 - unit.start] = Edit(unit.start, unit.stop, unit.escaped(changed[unit]), unit)
    return list(edits.values())


class Reader(HTMLParser):
    """Finds the passages in a range of a file's `text`, whose template tags are masked."""

    def __init__(self, original: Original, text: str, start: int, stop: int) -> None:
        super().__init__()
        self._original, self._text = original, text
        self._line_starts = list(accumulate((len(x) + 1 for x in self._text[start:stop].split("\n")), initial=start))
        self._events: list[tuple[int, str, str, dict[str, str]]] = []  # each one's start, kind, tag and attributes
        self.passages, self.language_places = list[Passage](), list[Edit]()
        self.language: str | None = None
        try:
            self.feed(f"{self._text[start:stop]}<hr>")  # with no `close`, since what is never closed is no prose
        except AssertionError:
            raise original.notes.error(original.line_at(self._place()), "is not valid HTML; correct it") from None
        self._find_blocks(min(self._place(), stop))

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        kind = "void" if tag in _VOID or (self.get_starttag_text() or "").endswith("/>") else "start"
        self._events.append((self._place(), kind, tag, {name: (value or "").lower() for name, value in attrs}))

    handle_startendtag = handle_starttag

    def handle_endtag(self, tag: str) -> None:
        self._events.append((self._place(), "end", tag, {}))

    def handle_data(self, data: str) -> None:
        if not self._events or self._events[-1][1] != "text":
            self._events.append((self._place(), "text", "", {}))

    def handle_comment(self, data: str) -> None:
        self._events.append((self._place(), "other", "", {}))

    handle_decl = handle_pi = unknown_decl = handle_comment  # type: ignore[assignment]

    def _place(self) -> int:
        line, column = self.getpos()
        return self._line_starts[line - 1] + column

    def _find_blocks(self, end: int) -> None:
        stack, run = [("", True)], list[Piece]()  # the open elements, and whether each is translated
        stops = [event[0] for event in self._events[1:]] + [end]
        for (start, kind, tag, values), stop in zip(self._events, stops, strict=False):
            while kind in ("start", "void") and re.fullmatch(_ENDED_BY.get(stack[-1][0], ""), tag):
                stack.pop()
            was_translated = is_translated = stack[-1][1]
            if kind in ("start", "void"):
                is_translated = values["translate"] != "no" if "translate" in values else is_translated
                is_translated &= not _KEEPS_TEXT.search(values.get("class", ""))
                self._find_attributes(start, stop, tag, values, is_translated)
            if kind == "start":
                stack.append((tag, is_translated := is_translated and tag not in _NO_PROSE))
                if len(stack) > 5 * MAX_DEPTH:
                    raise self._original.notes.error(self._original.line_at(start), f"nests over {5 * MAX_DEPTH} deep")
            elif kind == "end" and tag in (names := [name for name, _ in stack]):
                del stack[len(names) - 1 - names[::-1].index(tag) :]
            if not was_translated and run and run[-1].kind == PLACEHOLDER and not (stack[-1][1] and kind != "end"):
                run[-1] = run[-1]._replace(stop=stop)
                if stack[-1][1] and not _INLINE.fullmatch(tag):
                    self._add_block([*run[:-1]])
                    run = []
            elif not was_translated or (tag and not _INLINE.fullmatch(tag)):
                self._add_block(run)
                run = []
            else:
                kinds = {"text": "", "start": OPEN if is_translated else PLACEHOLDER, "end": CLOSE}
                run.append(Piece(LAYOUT if tag == "br" else kinds.get(kind, AFTER_WORD), start, stop))
        self._add_block(run)

    def _find_attributes(self, start: int, stop: int, tag: str, values: dict[str, str], is_translated: bool) -> None:
        names = {"alt", "title", "placeholder", "aria-label"} if tag not in ("link", "style") else set()
        names |= {"value"} if tag == "input" and values.get("type") in ("button", "submit", "reset") else set()
        names |= {"label"} if tag in ("optgroup", "option", "track") else set()
        is_summary = re.fullmatch(r"(\w+:)?(description|title)", values.get("name") or values.get("property", ""))
        names |= {"content"} if tag == "meta" and is_summary else set()
        for found in _ATTRIBUTE.finditer(self._text, start, stop):
            quote = found[2][0] if found[2][0] in "\"'" else ""
            name, at = found[1].lower(), found.start(2) + len(quote)
            if tag == "html" and name in ("lang", "xml:lang"):
                self.language = language_of(values.get(name))
                self.language_places.append(Edit(at, found.end(), "{}"))
            elif name in names and is_translated:
                self._add([Piece("", at, found.end())], quote)
        if tag == "html" and not self.language_places:
            self.language_places.append(Edit(start + len("<html"), start + len("<html"), ' lang="{}"'))

    def _add_block(self, run: list[Piece]) -> None:
        """A tag with no partner divides a block. So do elements with no words between them, such as a menu's links."""
        partners, opened = dict[int, int](), []
        for i, piece in enumerate(run):
            if piece.kind == OPEN:
                opened.append(i)
            elif piece.kind == CLOSE and opened:
                partners[opened.pop()] = i
        ranges, paired = [(0, len(run))], {*partners, *partners.values()}
        while ranges:
            first, last = ranges.pop()
            outer = list(_outermost(first, last, partners))
            if lone := [i for i in outer if run[i].kind in (OPEN, CLOSE) and i not in paired]:
                ranges += zip([first, *(i + 1 for i in lone)], [*lone, last], strict=True)
            elif any(not run[i].kind and _has_letter(self._text[run[i].start : run[i].stop]) for i in outer):
                self._add(run[first:last], None)
            else:
                ranges += [(i + 1, partners[i]) for i in outer if i in partners]

    def _add(self, run: list[Piece], quote: str | None) -> None:
        codes, parts, tags, opened = Codes(), list[str](), {}, []
        for number, piece in enumerate(run):
            written, mask = (text[piece.start : piece.stop] for text in (self._original.text, self._text))
            if not piece.kind:
                prose = (codes.add("&nbsp;", x) if i % 2 else _prose(x) for i, x in enumerate(_FIXED_SPACE.split(mask)))
                parts.append(with_tokens("".join(prose), written, mask, codes))
                continue
            opened += [number] * (piece.kind == OPEN)
            token = (
                f"</g{opened.pop()}>"
                if piece.kind == CLOSE
                else f"<g{number}>"
                if piece.kind == OPEN
                else f"<x{number}/>"
            )
            parts.append(codes.add(token, written, piece.kind))
            tags[token] = piece
        whole = self._text[run[0].start : run[-1].stop]
        start = run[0].start + len(whole) - len(whole.lstrip(" \t\r\n"))
        stop = start + len(whole.strip(" \t\r\n"))
        if quote is None or _has_letter(whole):
            line, source = self._original.line_at(start), "".join(parts).strip(" ")
            self.passages.append(
                Passage(
                    line=line,
                    source=source,
                    forms=[""],
                    codes=codes,
                    start=start,
                    stop=stop,
                    quote=quote,
                    tags=tags,
                )
            )


def _outermost(at: int, stop: int, partners: Mapping[int, int]) -> Iterator[int]:
    while at < stop:
        yield at
        at = partners.get(at, at) + 1


def _prose(written: str) -> str:
    return re.sub(r"[ \t\r\n]+", " ", html.unescape(written))


def _has_letter(written: str) -> bool:
    return bool(_LETTER.search(html.unescape(written)))
