"""Comparing a translation with its source, whoever made it: what was lost, changed, invented or put out of order."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import regex

from kformer.protection import markup
from kformer.protection.glossary import Glossary, fold
from kformer.protection.spans import hide
from kformer.protection.words import CHUNK, NOT_PROSE, mark_whole
from kformer.text.cleaning import clean
from kformer.text.markers import CLOSE, LAYOUT, LINK, OPEN, TAGS, Marked, Span
from kformer.text.patterns import SPACED_LETTER, compiled, replace
from kformer.text.sentences import MAX_ROW

_PLACEHOLDER = f"{markup.PRINTF}|{markup.BRACES}|{markup.MASK}"
_READABLE = regex.compile(
    r"""(?i)\b(alt|title|placeholder|aria-label|label|value|content)=(?:"[^"]*"|'[^']*')| "[^"]*"(?=\)$)"""
    r"|(?<=\[hint)=[^]]*"
)
_WORD_IN_BRACKETS = regex.compile(r"<(?!(?:area|base|embed|input|link|meta|source|track)>)\p{L}[\p{L} ]{3,}>")
"""Such as `<empty>`, which with no closing tag may be translated."""
_NAME = regex.compile(
    r"^[%:$]|^--|[/\\.]\p{L}"
)  # a translator may well adapt other copied words, such as `Shift+Click`
_THOUSANDS = regex.compile(r"(?<=(?<![\d.,])\d{1,3}(?:[.,' \xa0\u202f]\d{3})*)[.,' \xa0\u202f](?=\d{3}(?!\d))")
_CLOCK = regex.compile(r"(?i)\d[:.h]\d\d|\d ?[ap]\.?m\b|o.clock|\d ?(?:Uhr|h)\b")

# A translator may write a small number as a word. These are how such words begin, from 0 to 12.
_SPELLED = (
    "zero zéro null cero nul no kein ноль 零",
    "one a an once first single ein erst un une uno una um een jed prem prim од перв 一",
    "two twice second both double hal zwei beid doppel verdop deux dos due dois duas twee dw segund дв втор 二 两 兩",
    "three third drei dritt trois tres tre três drie trz terc три трет 三",
    "four quarter vier quatr cuatro quattro czt четы 四",
    "five fifth fünf cinq cinco vijf pię пят 五",
    "six sechs seis sei zes sze шест 六",
    "seven sieb sept siete sette sete zeven sied сем 七",
    "eight acht huit ocho otto oito osiem восем 八",
    "nine ninth neun neuf nueve nove negen dziew девят 九",
    "ten zehn dix diez dieci dez tien dzies десят 十",
    "eleven elf onze once undici jeden одинн 十",
    "twel dozen zwölf dutzend douze doce dodici doze twaalf dwan двен 十",
)
_OTHER_AMOUNT = regex.compile(
    r"(?i)teen|ty\b|hundred|thousand|illion|half|decade|centur|noon|midnight|zig|zehn|hundert|tausend"
    r"|\b(?:jan|feb|m[aä]r|apr|ma[iy]|ju[nl]|aug|sep|o[ck]t|nov|de[cz])"
)


class Fault(NamedTuple):
    kind: str  # placeholder, tag, link, code, word, term or number
    text: str

    @property
    def breaks_a_program(self) -> bool:
        return self.kind in ("placeholder", "tag")


class _Inventory:
    """What a text holds besides prose."""

    def __init__(self, text: str) -> None:
        self.marked = hide(text[:MAX_ROW], protect=True, keep_lines=False)
        self.found = defaultdict[str, list[str]](list)
        self.tags, self.prose = list[Span](), ""
        for piece in self.marked.pieces():
            self.prose += piece if isinstance(piece, str) else f" {self._add(piece)} "

    def _add(self, span: Span) -> str:
        """Gives the digits that are beside a placeholder, as in `1/%d`."""
        text = span.text.strip()
        if span.kind == LINK or compiled(markup.VERBATIM).fullmatch(text):
            self.found["link" if span.kind == LINK else "code"].append(text)
            self.found["placeholder"] += compiled(_PLACEHOLDER).findall(text) if text.endswith("`") else []
            return ""
        if branch := compiled(markup.ICU).fullmatch(text):  # each language has its own branches
            self.found["placeholder"] += regex.findall(r"\{\s*\w+ ?, ?\w+", branch[0])
            return ""
        self.found["placeholder"] += compiled(_PLACEHOLDER).findall(text) if not text.startswith("{%") else []
        if span.kind not in TAGS + LAYOUT:
            return compiled(f"{_PLACEHOLDER}|{markup.ENTITY}").sub(" ", text)
        if span.kind not in OPEN + LAYOUT and _WORD_IN_BRACKETS.fullmatch(text):
            text = "<…>"
        if text and not text.startswith(("&", "\\")):
            self.tags.append(Span(span.kind, regex.sub(r" ?/>$", ">", _READABLE.sub(r"\1", text))))
        return ""


def find_faults(source: str | Marked, translation: str, glossary: Glossary | None = None) -> list[Fault]:
    known, source = ((), source) if isinstance(source, str) else (source.spans, source.filled())
    if not (known or glossary or regex.search(r"[^\p{L}\p{M} ,'!?-](?!$)|--|\d", source + translation)):
        return []
    translation = regex.sub(r"%(\d+)", lambda x: f"{x[1]}%" if f"{x[1]}%" in source else x[0], translation)  # Turkish
    ours, theirs = _Inventory(source), _Inventory(translation)
    faults = [*_placeholders(ours, theirs), *_tags(ours, theirs), *_numbers(ours.prose, theirs.prose)]
    faults += _differences("link", ours.found["link"], theirs.found["link"])
    faults += [_lost("code", code) for code in ours.found["code"] if code.strip("`") not in translation]
    for word in Counter(mark_whole(ours.marked, CHUNK, NOT_PROSE).spans) - Counter(ours.marked.spans):
        is_name = _NAME.search(word) or ("_" in word and "_" not in theirs.prose)
        if is_name and not _has_word(translation, word.lstrip("*")):
            faults.append(_lost("placeholder" if regex.match("[%:$]", word) else "word", word))
    for term, count in Counter(glossary.split(clean(ours.marked.text))[1::2] if glossary else ()).items():
        faults += [_lost("term", term)] * (_has_word(fold(clean(translation)), fold(term)) < count)
    lost = [span for span, count in Counter(known).items() if translation.count(span) < count]
    return faults or [_lost("placeholder", span) for span in lost]


def _placeholders(ours: _Inventory, theirs: _Inventory) -> list[Fault]:
    """`%s … %d` may become `%2$d … %1$s`, but not `%d … %s`."""
    before, after = ours.found["placeholder"], theirs.found["placeholder"]
    if any(regex.match(r"\{\s*\w+ ?, ?(?:plural|select)", each) for each in before):
        before, after = sorted(set(before)), sorted(set(after))
    if Counter(_numbered(before)) == Counter(_numbered(after)):
        return []
    plain = ([regex.sub(r"^%\d+\$", "%", each) for each in side] for side in (before, after))
    return _differences("placeholder", *plain) or [Fault("placeholder", "placeholders in the wrong order")]


def _numbered(placeholders: list[str]) -> Iterator[str]:
    numbers = itertools.count(1)
    for each in placeholders:
        is_plain = (
            each[0] == "%" and compiled(markup.HAS_ORDER).fullmatch(each) and not regex.fullmatch("%[A-Z_]+%", each)
        )
        yield f"%{next(numbers)}${each[1:]}" if is_plain else each


def _tags(ours: _Inventory, theirs: _Inventory) -> list[Fault]:
    if faults := _differences("tag", *([tag.text for tag in side.tags] for side in (ours, theirs))):
        return faults
    if _are_nested(ours.tags) and not _are_nested(theirs.tags):
        return [Fault("tag", "tags in the wrong order")]
    before, after = (len(regex.findall(rf"{OPEN}\s*{CLOSE}", side.marked.text)) for side in (ours, theirs))
    return [Fault("tag", "lost the words between a pair of tags")] * (after > before)


def _are_nested(tags: list[Span]) -> bool:
    opened = []
    for kind, text in tags:
        name = replace(text, markup.TAG_NAME).lower() if text[0] == "<" or text[-1] == "]" else ""
        if kind == OPEN:
            opened.append(name)
        elif kind == CLOSE and (not opened or opened.pop() != name):
            return False
    return True


def _numbers(source: str, translation: str) -> list[Fault]:
    """Separators may change, `11 pm` may become `23 Uhr`, and `2` may become `zwei`."""
    before, after = (Counter(map(_value, regex.findall(r"\d+", _THOUSANDS.sub("", x)))) for x in (source, translation))
    lost, new = before - after, after - before
    if _CLOCK.search(source) or _CLOCK.search(translation):
        hours = Counter({hour: count for hour, count in lost.items() if len(hour) < 3 and int(hour) <= 24})
        for hour in hours.elements():
            if new[other := str((int(hour) + 12) % 24)] or hour == "0":
                lost, new = lost - Counter([hour]), new - Counter([other] * (hour != "0"))
        del new["0"]
    invented = [number for number in new.elements() if not _is_spelled(number, source)]
    missing = [number for number in lost.elements() if invented or not _is_spelled(number, translation)]
    is_vague = not missing and (_OTHER_AMOUNT.search(source) or not regex.search(r"(?<![\p{L}\d])\d", translation))
    return _differences("number", missing, [] if is_vague else invented)


def _value(digits: str) -> str:
    return "".join(str(int(digit)) for digit in digits).lstrip("0") or "0"


def _is_spelled(number: str, text: str) -> bool:
    words = _SPELLED[int(number)].split() if len(number) < 3 and int(number) < len(_SPELLED) else []
    patterns = (
        word if word > "\u3000" else rf"\b{word}" + r"\b" * (len(word) < 3 and word.isascii()) for word in words
    )
    return any(regex.search(pattern, text, regex.IGNORECASE) for pattern in patterns)


def _differences(kind: str, before: list[str], after: list[str]) -> list[Fault]:
    lost, new = (list((Counter(a) - Counter(b)).elements()) for a, b in ((before, after), (after, before)))
    changed = [Fault(kind, f"changed {kind} {_short(a)} to {_short(b)}") for a, b in zip(lost, new, strict=False)]
    invented = [Fault(kind, f"invented {kind} {_short(text)}") for text in new[len(changed) :]]
    return changed + [_lost(kind, text) for text in lost[len(changed) :]] + invented


def _lost(kind: str, text: str) -> Fault:
    return Fault(kind, f"lost {kind} {_short(text)}")


def _short(text: str) -> str:
    return text if len(text) <= 60 else f"{text[:59]}…"


def _has_word(text: str, word: str) -> int:
    """How often it stands as a whole word."""
    edge = rf"(?:{SPACED_LETTER}|[\p{{N}}_])"
    before, after = (bool(regex.match(edge, word[at])) for at in (0, -1))
    return len(regex.findall(f"(?<!{edge})" * before + regex.escape(word) + f"(?!{edge})" * after, text))
