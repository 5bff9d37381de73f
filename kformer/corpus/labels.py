"""What the name of a column means, and so whether a row is a header."""

import re
from collections.abc import Iterable, Sequence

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
