"""Which two columns of a table hold the source and the target."""

import re
from collections.abc import Iterable, Sequence

from kformer.corpus.report import quoted
from kformer.messages import KformerError
from kformer.text.cleaning import clean

Columns = tuple[str, str]
"""The user's choice of source and target: names, or numbers from 1."""

_NOT_A_SENTENCE = re.compile(r"[\W\d_]*|[!-~]*\d[!-~]*|https?://\S+")  # a number, a date, an id, an address


def parse_columns(columns: str | Sequence[str] | None) -> Columns | None:
    if columns is None:
        return None
    parts = columns if isinstance(columns, Sequence) and not isinstance(columns, str) else str(columns).split(",")
    names = [clean(str(part)) for part in parts]
    if len(names) != 2 or not all(names) or names[0].casefold() == names[1].casefold():
        raise KformerError(f"--columns takes two different names or numbers, such as en,de, not {columns!r}.")
    return names[0], names[1]


def find_columns(columns: Columns, names: Sequence[str], where: str) -> tuple[int, int]:
    """The places of the user's columns among `names`, which are empty where a table has no header."""
    places = []
    for wanted in columns:
        if re.fullmatch(r"[0-9]{1,6}", wanted) and 1 <= int(wanted) <= len(names):
            found = [int(wanted) - 1]
        else:
            found = matches(wanted, names)
        if len(found) != 1:
            raise KformerError(
                f"{where} has {'more than one' if found else 'no'} column {quoted(wanted)}; "
                f"give --columns two of {listed(names, range(len(names)))}."
            )
        places += found
    if places[0] == places[1]:
        raise KformerError(f"{where}: {columns[0]} and {columns[1]} are one column; give --columns two.")
    return places[0], places[1]


def guess_columns(names: Sequence[str], sample: Sequence[Sequence[str]], where: str) -> tuple[int, int]:
    """The columns that their names point to, or else those that hold sentences."""
    meanings = [meaning(name) for name in names]
    if meanings.count(SOURCE) == meanings.count(TARGET) == 1:
        return meanings.index(SOURCE), meanings.index(TARGET)
    places = [i for i, found in enumerate(meanings) if found not in (None, SOURCE, TARGET, OTHER)]
    if len(places) < 2:
        values = [[row[i] for row in sample if i < len(row) and row[i]] for i in range(len(names))]
        places = [i for i, name in enumerate(names) if name or values[i]]
        places = _narrowed(places, [i for i in places if not all(map(_NOT_A_SENTENCE.fullmatch, values[i]))])
        places = _narrowed(places, [i for i in places if meanings[i] != OTHER])
        places = _narrowed(places, [i for i in places if len(values[i]) == 1 or len(set(values[i])) > 1])
    if len(places) < 2:
        raise one_column(where)
    if len(places) > 2 and any(names):
        raise KformerError(f"{where} has more than two columns of text; give --columns two of {listed(names, places)}.")
    first, second = places[:2]
    rank: dict[str | None, int] = {SOURCE: -1, TARGET: 1}  # one name may still give the direction
    return (second, first) if rank.get(meanings[first], 0) > rank.get(meanings[second], 0) else (first, second)


def describe_choice(names: Sequence[str], places: tuple[int, int], ignored: Sequence[int]) -> str:
    choice = f"source is column {listed(names, places[:1])}, target is column {listed(names, places[1:])}"
    return choice + (f"; ignored column{'s' * (len(ignored) > 1)} {listed(names, ignored)}" if ignored else "")


def listed(names: Sequence[str], places: Sequence[int]) -> str:
    shown = [f"{i + 1} ({quoted(names[i])})" if names[i] else str(i + 1) for i in places[:12]]
    return ", ".join(shown) + (", ..." if len(places) > 12 else "")


def one_column(where: str) -> KformerError:
    return KformerError(
        f"{where} does not hold two columns of text; add the file with the other language, "
        "or put a tab between each sentence and its translation."
    )


def _narrowed(places: list[int], better: list[int]) -> list[int]:
    return better if len(better) >= 2 else places


SOURCE, TARGET, OTHER = "source", "target", "other"

# Each group is a meaning, and then the other words for it.
_GROUPS = """
source src input original origin quelle quelltext ausgangstext origen 原文;
target tgt trg output translation translated reference ref ziel zieltext übersetzung cible traduction destino
    traducción 译文;
other id no nr num number index idx key uid note notes comment comments score credit attribution license url
    date domain author context status lang language;
ar ara arb arabic العربية; bg bul bulgarian; bn ben bengali; ca cat catalan; cs ces cze czech čeština;
cy cym welsh; da dan danish dansk; de deu ger german deutsch allemand alemán; el ell greek ελληνικά;
en eng english englisch anglais inglés 英语 英文; es spa spanish español spanisch espagnol; et est estonian;
eu eus basque; fa fas pes persian farsi; fi fin finnish suomi; ga gle irish; he heb hebrew; hi hin hindi;
fr fra fre french français französisch francés; hr hrv croatian; hu hun hungarian magyar; ind indonesian;
is isl icelandic; it ita italian italiano italienisch; ja jp jpn japanese 日本語; ko kor korean 한국어;
lt lit lithuanian; lv lav latvian; ms msa malay; nb nob nor norwegian norsk; nl nld dutch nederlands;
pl pol polish polski; pt por portuguese português; ro ron romanian română; ru rus russian русский;
sk slk slovak; sl slv slovenian slovene; sr srp serbian; sv swe swedish svenska; sw swa swahili; ta tam tamil;
te tel telugu; th tha thai; tl tgl tagalog filipino; tr tur turkish türkçe; uk ukr ukrainian українська;
ur urd urdu; vi vie vietnamese; zh cn zho chi cmn chinese mandarin 中文 汉语
"""
_MEANINGS = {word: group.split()[0] for group in _GROUPS.split(";") for word in group.split()}
_MORE_CODES = """
af am as az be bo br bs eo fo fy gd gl gu ha ht hy ig jv ka kk km kn ku ky la lb ln lo mg mi mk ml mn mr mt my
ne nn ny oc om or pa ps qu rw sd si sn so sq st su tg ti tk tn tt ug uz wo xh yi yo zu
"""
_FILLERS = {"text", "texts", "sentence", "sentences", "segment", "phrase", "string", "column", "side"}
_TAG = re.compile(r"([a-z]{2,3})(?:[-_](?:[a-z]{2}|\d{3}|latn|cyrl|arab|deva|han[st]|jpan|hang))+")


def meaning(name: str) -> str | None:
    """`SOURCE`, `TARGET`, `OTHER` (an id, a note) or a language's code; None for ordinary text."""
    folded = name.casefold()
    if len(name) > 40 or name in ("He", "Hi", "It", "Is", "Cat"):  # words, as a phrase book writes them
        return None
    if folded in ("#", "no.", "nr."):
        return OTHER
    if folded in _MORE_CODES.split():
        return None if name.istitle() else folded
    if (tag := _TAG.fullmatch(folded)) and _MEANINGS.get(tag[1]) not in (SOURCE, TARGET, OTHER):
        return meaning(tag[1]) or (tag[1] if "_" in name else None)
    words = re.split(r"[ _:/-]+|\.(?=\w)", re.sub(r"(?<=\w) ?\(.*\)$", "", folded))
    found = [_MEANINGS.get(word) for word in words if word and word not in _FILLERS]
    if not found or None in found:
        return None
    if words[0] == "translation" and len(found) > 1:  # Hugging Face's `translation.en` is not a target
        return found[-1]
    return next((role for role in (OTHER, SOURCE, TARGET) if role in found), found[0])


def is_header(cells: Iterable[str]) -> bool:
    """Whether two cells name different things. `English, German` does; `English, Englisch` is a pair."""
    named = {cell.casefold(): found for cell in cells if (found := meaning(cell))}
    tags = [cell for cell in named if _TAG.fullmatch(cell) or cell.endswith(")")]  # pt-BR beside pt-PT
    return len(set(named.values())) > 1 or len(tags) > 1


def matches(wanted: str, names: Sequence[str]) -> list[int]:
    """The places of `wanted` in any letter case, or else of its language: `en` finds `English` and `en-GB`."""
    wanted = _fold(wanted)
    folded = [_fold(name) for name in names]
    language = _MEANINGS.get(wanted, OTHER)
    return (
        [i for i, name in enumerate(folded) if name == wanted]
        or [i for i, name in enumerate(folded) if name.startswith(f"{wanted}-") or name.endswith(f".{wanted}")]
        or [i for i, name in enumerate(names) if language != OTHER and meaning(name) == language]
    )


def _fold(name: str) -> str:
    return name.strip().casefold().replace("_", "-")
