"""What the names of columns mean, which row is the header, and which two columns hold the source and the target."""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise, zip_longest
from statistics import median
from typing import NamedTuple

import langcodes

from kformer.formats.notes import Notes, listed, quoted
from kformer.support.languages import ALIASES, Languages, language_named, language_of, suits
from kformer.support.messages import KformerError
from kformer.text.cleaning import clean

Columns = tuple[str, str]  # the user's choice of source and target: names, or numbers from 1
NumberedRow = tuple[int, list[str]]  # the number of a row's first line, and its cells

MAX_COLUMNS = 1024  # that are searched for the header and the sides
_MAX_TITLES = 20
_ROLES = {  # in a name of several words, such as `source_id`, the first of these roles wins
    "extra": "# id no no. nr nr. num number index idx key uid note notes comment comments score credit attribution "
    "license url date domain author context status lang language meta definition description explanation meaning",
    "source": "source src term input original origin quelle quelltext ausgangstext origen 原文",
    "target": "target tgt trg output translation translated reference ref ziel zieltext übersetzung cible traduction "
    "destino traducción 译文",
}
_FILLERS = "text texts sentence sentences segment phrase string column side term terms"
# Codes or names of languages that are more often the first word of a phrase book.
_WORDS = "am and as be cat he her hi is it male man may more my ne new not one or run si so sun the war yes you"
_REGION_OR_SCRIPT = (
    r"[-_](?:[a-zA-Z]{2}|\d{3}|[A-Z][a-z]{3}(?<!Text)|latn|cyrl|arab|deva|han[stg]|jpan)"
)
_NUMBER = re.compile(r"\W?\d[\W\d]*")  # 17, -0.93, 2020-05-01
_SERIAL = re.compile(r"[A-Za-z#_.-]*(\d{1,18})(?:\.0?)?")  # 17, 17., #17, s17
_ID = re.compile(r"(?=[!-~]+\Z).*(\d|_|\w\.\w).*")  # s17, menu_open, menu.open
_NOT_A_SENTENCE = re.compile(rf"[\W\d_]*|{_ID.pattern}|https?://\S+")


class Label(NamedTuple):
    meaning: str = ""  # a role, a language's code, or nothing for ordinary text
    sure: bool = (
        False  # most short words are some language's code, so `red` is not sure where `eng` is
    )


@lru_cache(maxsize=4096)
def _label(name: str) -> Label:
    """What a column's name means: `tgt`, `pt-BR`, `yor_Latn`, `English (UK)`, `SentenceID`, `translation.de`."""
    if len(name) > 40:
        return Label()
    if (whole := _word_label(name)).meaning:
        return whole
    tag = re.fullmatch(rf"(\w\w\w?)(?:{_REGION_OR_SCRIPT})+", name)
    if tag and (language := _word_label(tag[1].lower())).meaning not in ("", *_ROLES):
        return Label(language.meaning, language.sure or "_" in name)
    bare = re.sub(
        r"(?<=\w) ?[(\[].*[)\]]$", "", name
    )  # of `English (UK)`, but not of `Term (English)`
    words = re.split(
        r"[] _:/()[-]+|\.(?=\w)|(?<=[a-z])(?=[A-Z])",
        name if bare.casefold() in _FILLERS.split() else bare,
    )
    labels = [
        _word_label(word)
        for word in map(str.casefold, words)
        if word and word not in _FILLERS.split()
    ]
    if not labels or not all(label.sure if " " in name else label.meaning for label in labels):
        return Label()
    if words[0].lower() == "translation":  # Hugging Face's `translation.en` is not a target
        return labels[-1]
    return next((Label(role, True) for role in _ROLES if Label(role, True) in labels), labels[0])


def _word_label(word: str) -> Label:
    folded = word.casefold()
    for role, words in _ROLES.items():
        if folded in words.split():
            return Label(role, True)
    is_code = re.fullmatch("[a-z]{2,3}", folded) and (
        folded in ALIASES or langcodes.tag_is_valid(folded)
    )
    tag = folded if is_code else language_named(folded) or ""
    if not (tag := ALIASES.get(folded, tag)) or not (
        code := langcodes.get(tag).prefer_macrolanguage().language
    ):
        return Label()
    if is_code and len(word) == 2 and not word.istitle():
        return Label(code, True)
    least_speakers = (
        5_000_000 if is_code and word.istitle() else 1
    )  # `De` is German, and `Ne` a word
    return Label(
        code,
        langcodes.get(code).speaking_population() >= least_speakers
        and folded not in _WORDS.split(),
    )


def language_in(name: str) -> str | None:
    """The language that a column's name gives, as `de`, `German`, `pt-BR`, `source_en` or `translation.de` do."""
    words = re.split(r"[] _:/.()[-]+|(?<=[a-z])(?=[A-Z])", name) if len(name) <= 40 else []
    if not _label(name).sure and not any(_word_label(word).meaning in _ROLES for word in words):
        return None
    if _label(name).meaning not in _ROLES and (tag := language_of(name)):
        return tag
    named = [
        word
        for word in words
        if (label := _word_label(word.lower())).sure and label.meaning not in _ROLES
    ]
    return language_of("-".join(named[:2])) or language_of(named[0]) if named else None


def language_columns(values: list[list[str]]) -> list[int]:
    """The columns that give each row's languages, as in `dog,Hund,EN,DE` or `dog,Hund,German`."""
    places = [
        i
        for i, cells in enumerate(values)
        if cells and all(language_of(x) and language_in(x) for x in set(cells))
    ]
    return places if len(places) <= min(2, sum(map(bool, values)) - 2) else []


def is_header(cells: Sequence[str], below: Sequence[list[str]] = ()) -> bool:
    """Whether two cells name different things. `English, German` does; `English, Englisch` is a pair."""
    labels = {cell: label for cell in cells[:MAX_COLUMNS] if (label := _label(cell)).meaning}
    sure = {cell.casefold(): label.meaning for cell, label in labels.items() if label.sure}
    variants = [cell for cell in sure if re.search(r"^\w{2,3}[-_]|\)$", cell)]  # pt-BR beside pt-PT
    if len(set(sure.values())) > 1 or len(variants) > 1:
        return True
    languages = [cell for cell, label in labels.items() if label.meaning not in _ROLES]
    if len({labels[cell].meaning for cell in languages}) < 2:
        return False
    if (first := labels[languages[0]]).sure and (first.meaning == "en" or len(languages[0]) > 3):
        return True  # `en, bzd` and `French, Fon`
    # Two rare codes are a header above sentences, and a pair at the top of a word list: `red, rot`.
    are_words = [cell.isalnum() and not cell.istitle() for row in below for cell in row if cell]
    wordy = any(cell.istitle() or cell.casefold() in _WORDS.split() for cell in languages)
    return not wordy and sum(are_words) < len(are_words) / 2


def names_two_sides(source: str, target: str) -> bool:
    """Whether the first lines of two aligned files are a header. `Reference, Quelle` is a pair."""
    meanings = _label(source).meaning, _label(target).meaning
    return meanings == ("source", "target") or (
        _ROLES.keys().isdisjoint(meanings) and is_header((source, target))
    )


def find_header(sample: Sequence[NumberedRow], columns: Columns | None) -> int | None:
    """The place of the header in `sample`, which has no empty rows. Only titles may stand above it."""
    widest, rows = 0, [cells[:MAX_COLUMNS] for _, cells in sample]
    for place, cells in enumerate(rows[: _MAX_TITLES + 1]):
        width = sum(map(bool, cells))
        # Rows as wide as the header are pairs, unless an empty row sets them apart, as in "Date:, 1 May".
        set_apart = place <= 5 and sample[place][0] > sample[place - 1][0] + 1
        if (
            width > 1
            and (width > widest or set_apart)
            and _names_columns(cells, rows[place + 1 :], columns)
        ):
            return place
        widest = max(widest, width)
    return None


def _names_columns(cells: list[str], below: list[list[str]], columns: Columns | None) -> bool:
    if columns and not all(map(str.isdigit, columns)):
        return all(wanted.isdigit() or matches(wanted, cells) for wanted in columns) or is_header(
            cells, below
        )
    if below and len(language_columns(values_by_column([cells, *below]))) == 2:
        return False
    if not below or below[0] == cells:
        return is_header(cells) and language_columns([[cell] for cell in cells]) != [2, 3]
    if any(
        _heads_ids(top, values, len(cells))
        for top, values in zip(cells, values_by_column(below), strict=False)
    ):
        return True
    # A label that the next row repeats is a value, as in "en, de, Hello, Hallo".
    return is_header([cell for i, cell in enumerate(cells) if below[0][i : i + 1] != [cell]], below)


def _heads_ids(top: str, values: list[str], width: int) -> bool:
    """Whether `top` is unlike the numbers or ids below it, and so a name: `S/N`, `col_1`, or pandas's blank above 0."""
    kind = _NUMBER if _ID.fullmatch(top) else _ID
    if (
        not values
        or _NUMBER.fullmatch(top)
        or not kind.fullmatch(values[0])
        or not (top or values[0] == "0")
    ):
        return False
    return _is_serial(values) or (width > 2 and all(map(kind.fullmatch, values)))


def _is_serial(values: list[str]) -> bool:
    """Whether at least half of the values count by one (`7, 8, 9, 12` or `s01, s02, Total`), or many rise slowly."""
    numbers = [int(found[1]) for found in map(_SERIAL.fullmatch, values) if found]
    steps = [after - before for before, after in pairwise(numbers)]
    only_rise = len(numbers) == len(values) > 5 and min(steps) > 0 and median(steps) <= 10
    return (
        only_rise
        or values in (["0"], ["1"])
        or 2 * max(steps.count(1), steps.count(-1)) >= max(1, len(values) - 1)
    )


def values_by_column(rows: Sequence[list[str]]) -> list[list[str]]:
    """The cells of each column that are not empty."""
    return [
        list(filter(None, column)) for column in zip_longest(*(row[:MAX_COLUMNS] for row in rows))
    ]


def parse_columns(columns: str | Sequence[str] | None) -> Columns | None:
    if columns is None:
        return None
    parts = (
        columns
        if isinstance(columns, Sequence) and not isinstance(columns, str)
        else str(columns).split(",")
    )
    names = [clean(str(part)) for part in parts]
    if len(names) != 2 or not all(names) or names[0].casefold() == names[1].casefold():
        raise KformerError(
            f"--columns takes two different names or numbers, such as en,de, not {columns!r}."
        )
    return names[0], names[1]


def matches(wanted: str, names: Sequence[str]) -> list[int]:
    """The places of `wanted` in any letter case, or else of its language: `en` finds `English` and `en-GB`."""
    wanted, *folded = (name.strip().casefold().replace("_", "-") for name in (wanted, *names))
    meaning = _label(wanted).meaning if wanted.isalpha() and len(names) <= MAX_COLUMNS else ""
    return (
        [i for i, name in enumerate(folded) if name == wanted]
        or [
            i
            for i, name in enumerate(folded)
            if name.startswith(f"{wanted}-") or name.endswith(f".{wanted}")
        ]
        or [
            i
            for i, name in enumerate(names)
            if meaning not in ("", "extra") and _label(name).meaning == meaning
        ]
    )


def choose_columns(
    names: list[str], values: list[list[str]], columns: Columns | None, line: int, notes: Notes
) -> tuple[int, int]:
    """The places of the source and the target. `names` are empty without a header, and `values` are a sample."""
    titles = [f"{i} ({quoted(name)})" if name else str(i) for i, name in enumerate(names, 1)]
    if sum(bool(name or column) for name, column in zip(names, values, strict=False)) < 2:
        advice = "add the file with the other language, or put a tab between each sentence and its translation"
        raise notes.error(line, f"does not hold two columns of text; {advice}")
    places = [] if columns else _of_expected_languages(names[:MAX_COLUMNS], values, line, notes)
    places = (
        places if places or columns else _guess_columns(names[:MAX_COLUMNS], values, line, notes)
    )
    for wanted in columns or ():
        is_number = re.fullmatch(r"[0-9]{1,6}", wanted) and 1 <= int(wanted) <= len(names)
        found = [int(wanted) - 1] if is_number else matches(wanted, names)
        places += found
        if len(found) != 1:
            problem = f"has {'more than one' if found else 'no'} column {quoted(wanted)}"
            raise notes.error(line, f"{problem}; give --columns two of {listed(titles)}")
    if len(places) > 2 and (any(names) or not notes.guesses):
        choices = listed([titles[i] for i in places])
        raise notes.error(
            line, f"has more than two columns of text; give --columns two of {choices}"
        )
    source, target = places[:2]
    if source == target:
        raise notes.error(
            line, f"has names that are one column, {titles[source]}; give --columns two"
        )
    languages = Languages(*(_language_of_side(names[i]) for i in (source, target)))
    if (
        not columns
        and not languages.suit(notes.expected)
        and languages.reversed().suit(notes.expected)
    ):
        source, target, languages = target, source, languages.reversed()
    if not notes.guesses and any(
        _label(names[i]).meaning == "extra" and len(names[i]) > 2 for i in places
    ):
        raise notes.error(
            line, f"has no column of translations beside its {listed(titles)}; add one"
        )
    notes.languages = languages
    ignored = [
        title
        for i, title in enumerate(titles)
        if (names[i] or values[i]) and i not in (source, target)
    ]
    if any(names) or ignored:
        rest = f"; ignored column{'s' * (len(ignored) > 1)} {listed(ignored)}" if ignored else ""
        notes.remark(f"source is column {titles[source]}, target is column {titles[target]}{rest}")
    return source, target


def _language_of_side(name: str) -> str | None:
    """Above sentences, `id` is Indonesian, and `bzd` is Bribri."""
    is_code = re.fullmatch("[a-z]{2,3}", name) and (
        len(name) == 2 or _label(name).meaning not in _ROLES
    )
    return language_of(name) if is_code else language_in(name)


def _of_expected_languages(
    names: list[str], values: list[list[str]], line: int, notes: Notes
) -> list[int]:
    """The columns that are named as those languages, if both are there. With `de` and `de-AT`, the exact one wins."""
    tags = [
        None if _is_serial(cells) else _language_of_side(name)
        for name, cells in zip(names, values, strict=False)
    ]
    places = []
    for wanted in notes.expected.pair or ():
        found = [i for i, tag in enumerate(tags) if tag and suits(tag, wanted) and i not in places]
        found = [
            i for i in found if _label(names[i]).meaning != "extra"
        ] or found  # such as `de_comment`
        if len(found := [i for i in found if tags[i] == wanted] or found) > 1:
            choices = listed([quoted(names[i]) for i in found])
            raise notes.error(
                line,
                f"has several columns in one language ({choices}); give --columns the right two",
            )
        places += found
    return places if len(places) == 2 else []


def _guess_columns(names: list[str], values: list[list[str]], line: int, notes: Notes) -> list[int]:
    """The columns that their names point to, or else those that hold sentences, the likely source first."""
    labels = [_label(name) for name in names]
    meanings = [label.meaning for label in labels]
    places = [i for i, name in enumerate(names) if name or values[i]]
    # Numbers may be a side, as in `1, eins`, where the header says so or there are too few to call them serial.
    is_named = [meanings[i] for i in places] == ["source", "target"]
    if not is_named and (len(places) > 2 or any(names) or max(map(len, values)) > 2):
        places = [i for i in places if not _is_serial(values[i])]
    if len(places) < 2:
        raise notes.error(
            line,
            "has serial numbers where a side should be; add the side, or choose with --columns",
        )
    sources, targets = ([i for i in places if meanings[i] == role] for role in ("source", "target"))
    if len(sources) == len(targets) == 1:
        return sources + targets
    languages = {i for i in places if meanings[i] not in ("", *_ROLES)}
    sure = {i for i in languages if labels[i].sure}
    languages |= {
        i for i in places if names[i].lower() in ("id", "no")
    }  # also Indonesian and Norwegian
    sentences = {i for i in places if not all(map(_NOT_A_SENTENCE.fullmatch, values[i]))}
    not_extra = {i for i in places if meanings[i] != "extra"}
    varied = {i for i in places if len(values[i]) == 1 or len(set(values[i])) > 1}
    for better in sure, sentences, not_extra, varied, languages:
        if len(narrowed := [i for i in places if i in better]) >= 2:
            places = narrowed
    return sorted(
        places, key=lambda i: {"source": -1, "target": 1}.get(meanings[i], 0)
    )  # one name may say which
