"""Comparing a translation with its source, whoever made it: what was lost, changed, invented or put out of order."""

import html
import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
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

_PLACEHOLDER = f"{markup.PRINTF}|%?(?:{markup.BRACES})|{markup.MASK}"
_READABLE = regex.compile(
    r"""(?i)\b(alt|title|placeholder|aria-label|label|value|content)=(?:"[^"]*"|'[^']*')| "[^"]*"(?=\)$)"""
    r"|(?<=\[hint)=[^]]*"
)
_WORD_IN_BRACKETS = regex.compile(r"<(?!(?:area|embed|img|input|link|meta|source|wbr)>)\p{L}[\p{L} ]{2,}>")
"""Such as `<empty>`, which with no closing tag may be translated."""
_NAME = regex.compile(
    r"^[%:$]|^-+\p{L}|^__|\(\)$|[/\\.]\p{L}"
)  # a translator may well adapt other copied words, such as `Shift+Click`
_THOUSANDS = regex.compile(r"(?<![\d.,])\d{1,3}(?:[.,' \xa0\u202f]\d{3}(?!\d))+")
_EXACT = regex.compile(r"(?<![\w.,:/)-])(?:[-−]\d+|\d+[.,]\d\d?|[A-Z]{1,3}\d{3,})(?![.,:/]?\d)")  # -5, 0.5, A320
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
    r"(?i)teen|(?:twen|thir|for|fif|six|seven|eigh|nine)ty|hundred|thousand|illion|decade|centur|noon|midnight"
    r"|(?:an|er|nf|ch|eb|ht|un)zig|ßig|zehn|hundert|tausend"
)
_MONTH = regex.compile(r"\b(?:Jan|Feb|M[aä]r(?:ch|z|\b)|Apr|Ma[iy]\b|Ju[nl]|Aug|Sept?|O[ck]t|Nov|De[cz](?:em|\b))")


MISSING_LETTER = "the model wanted a character that it cannot write"
"""The one fault that comes from the search: at some step the model wanted the unknown token, which is banned."""


def faults_to_report(faults: Sequence[str], is_protected: bool | None) -> tuple[str, ...]:
    """Return the faults that a user is warned of.

    A model without protection may rewrite dates or digits on purpose, so only a missing letter counts against it.
    """
    return tuple(fault for fault in faults if is_protected or fault == MISSING_LETTER)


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
        if text and text[0] not in "&\\→⇒▸|":
            self.tags.append(Span(span.kind, regex.sub(r" ?/>$", ">", _READABLE.sub(r"\1", text))))
        return ""


def find_faults(source: str | Marked, translation: str, glossary: Glossary | None = None) -> list[Fault]:
    known, source = ((), source) if isinstance(source, str) else (source.spans, source.filled())
    if not (known or glossary or regex.search(r"[^\p{L}\p{M} ,'!?-](?!$)|--|\d", source + translation)):
        return []
    translation = regex.sub(r"%(\d+)", lambda x: f"{x[1]}%" if f"{x[1]}%" in source else x[0], translation)  # Turkish
    ours, theirs = _Inventory(source), _Inventory(translation)
    faults = [*_placeholders(ours, theirs), *_tags(ours, theirs), *_numbers(ours.prose, theirs.prose)]
    if regex.search(r"\{\s*\w+ ?, ?(?:plural|select)", source) and _branching(source) != _branching(translation):
        faults.append(Fault("placeholder", "broke the syntax of an ICU message"))
    faults += _differences("link", ours.found["link"], theirs.found["link"])
    faults += [_lost("code", code) for code in ours.found["code"] if code.strip("`") not in translation]
    for word in Counter(mark_whole(ours.marked, CHUNK, NOT_PROSE).spans) - Counter(ours.marked.spans):
        if (glossary and glossary.occurs_in([word])) or (
            word[0] == "$" and regex.search(rf"{regex.escape(word[1:9])} ?(?:\$|(?i:US|dollar))", theirs.prose)
        ):
            continue
        is_name = _NAME.search(word) or ("_" in word and "_" not in theirs.prose)
        if is_name and not _has_word(translation, word.lstrip("*")):
            faults.append(_lost("placeholder" if regex.match("[%:$]", word) else "word", word))
    for term, count in Counter(glossary.split(clean(ours.marked.text))[1::2] if glossary else ()).items():
        faults += [_lost("term", term)] * (_has_word(fold(clean(translation)), fold(term)) < count)
    lost = [span for span, count in Counter(known).items() if translation.count(span.strip()) < count]
    faults += [
        _lost("tag", x)
        for x in ("&lt;", "&amp;")
        if x in source and x not in translation and html.unescape(x) in theirs.prose
    ]
    return faults or [_lost("placeholder", span) for span in lost]


def _placeholders(ours: _Inventory, theirs: _Inventory) -> list[Fault]:
    """`%s … %d` may become `%2$d … %1$s`, but not `%d … %s`."""
    before, after = ours.found["placeholder"], theirs.found["placeholder"]
    if any(regex.match(r"\{\s*\w+ ?, ?(?:plural|select)", each) for each in before):
        before, after = sorted(set(before)), sorted(set(after))
    if {"%Y", "%y", "%H", "%B"} & set(before):  # those of a date name their values
        before, after = sorted(before), sorted(after)
    if Counter(_numbered(before)) == Counter(_numbered(after)):
        return []
    plain = ([regex.sub(r"^%\d+\$", "%", each) for each in side] for side in (before, after))
    return _differences("placeholder", *plain) or [Fault("placeholder", "placeholders in the wrong order")]


def _branching(message: str) -> tuple[int, bool, bool]:
    """What an ICU message has in any language."""
    has_other, has_number = (bool(regex.search(x, message)) for x in (r"other\s*\{", r"#|\{\w+(?:, ?number)?\}"))
    return message.count("{") - message.count("}"), has_other, has_number


def _numbered(placeholders: list[str]) -> Iterator[str]:
    numbers = itertools.count()
    for each in placeholders:
        if not compiled(markup.HAS_ORDER).fullmatch(each) or regex.fullmatch("%[A-Z_]+%|%#@.+", each):
            yield each
        else:
            yield f"%{next(numbers) + 1}${each[1:]}" if each[0] == "%" else f"{{{next(numbers)}{each[1:]}"


def _tags(ours: _Inventory, theirs: _Inventory) -> list[Fault]:
    if faults := _differences("tag", *([tag.text for tag in side.tags] for side in (ours, theirs))):
        return faults
    before, after = (
        [tag.text for tag in side.tags if tag.kind == LAYOUT and "br" not in tag.text] for side in (ours, theirs)
    )
    if before != after or (_are_nested(ours.tags) and not _are_nested(theirs.tags)):
        return [Fault("tag", "tags in the wrong order")]
    were, are = (len(regex.findall(rf"{OPEN}\s*{CLOSE}", side.marked.text)) for side in (ours, theirs))
    return [Fault("tag", "lost the words between a pair of tags")] * (are > were)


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
    if _values(source) == _values(translation) or _values(source, joined=False) == _values(translation, joined=False):
        plain = regex.sub("[−–]|(?i:minus )", "-", translation).replace(",", ".")
        exact = [] if _CLOCK.search(translation) and ":" in translation else _EXACT.findall(source)
        return [
            Fault("number", f"changed number {_short(x)}")
            for x in exact
            if x.replace("−", "-").replace(",", ".") not in plain
        ]
    lost, new = _values(source) - _values(translation), _values(translation) - _values(source)
    if _CLOCK.search(source) or _CLOCK.search(translation):
        is_morning = regex.search(r"(?i)\d ?a\.?m\b", source) and not regex.search(r"(?i)\d ?p\.?m\b|12", source)
        for hour in [hour for hour in lost.elements() if len(hour) < 3 and int(hour) <= 24]:
            if (new[other := str((int(hour) + 12) % 24)] and not is_morning) or hour == "0":
                lost, new = lost - Counter([hour]), new - Counter([other] * (hour != "0"))
        del new["0"]
    invented = [number for number in new.elements() if not _is_spelled(number, source)]
    missing = [number for number in lost.elements() if invented or not _is_spelled(number, translation)]
    if not invented and _OTHER_AMOUNT.search(translation) and not _OTHER_AMOUNT.search(source):
        return []
    is_vague = (
        _OTHER_AMOUNT.search(source) or _MONTH.search(source) or not regex.search(r"(?<![\p{L}\d])\d", translation)
    )
    return _differences("number", missing, [] if is_vague and not missing else invented)


def _values(text: str, joined: bool = True) -> Counter[str]:
    """Its runs of digits in any script, with those of an amount such as `25 000` as one."""
    text = _THOUSANDS.sub(lambda amount: regex.sub(r"\D", "", amount[0]), text) if joined else text
    return Counter("".join(str(int(x)) for x in run).lstrip("0") or "0" for run in regex.findall(r"\d+", text))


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

    def are_joined(pair: str) -> bool:
        return bool(compiled(rf"(?:{SPACED_LETTER}|[\p{{N}}_]){{2}}").fullmatch(pair))

    edges = itertools.pairwise(text.split(word))
    return sum(not (are_joined(before[-1:] + word[0]) or are_joined(word[-1] + after[:1])) for before, after in edges)
