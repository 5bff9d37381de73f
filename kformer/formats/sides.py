"""Which two columns of a table hold its sides: the source and the target."""

import re

from kformer.formats.cells import has_sentences, is_serial
from kformer.formats.columns import (
    MAX_COLUMNS,
    ROLES,
    Columns,
    label_of,
    language_in,
    looks_like_code,
    matches,
)
from kformer.formats.notes import Notes, listed, quoted
from kformer.support.languages import Languages, language_of, suits

_ORDER_OF_ROLES = {"source": -1, "target": 1}  # any other column goes between them


def choose_columns(
    names: list[str], values: list[list[str]], columns: Columns | None, line: int, notes: Notes
) -> tuple[int, int]:
    """Return the places of the source and the target, and note the choice and its languages.

    `names` are the header's cells, which are empty if there is no header. `values` are a sample of
    each column. Errors name `line`.
    """
    if sum(bool(name or cells) for name, cells in zip(names, values, strict=False)) < 2:
        raise notes.error(
            line,
            "does not hold two columns of text; add the file with the other language, "
            "or put a tab between each sentence and its translation",
        )
    if columns:
        places = [_place_of(wanted, names, line, notes) for wanted in columns]
    else:
        places = _of_expected_languages(names[:MAX_COLUMNS], values, line, notes)
        places = places or _guess_columns(names[:MAX_COLUMNS], values, line, notes)
    _require_two_sides(places, names, line, notes)

    source, target = places[:2]
    languages = Languages(_language_of_side(names[source]), _language_of_side(names[target]))
    is_reversed = not languages.suit(notes.expected) and languages.reversed().suit(notes.expected)
    if is_reversed and not columns:
        source, target = target, source
        languages = languages.reversed()
    notes.languages = languages
    _remark_on_choice(source, target, names, values, notes)
    return source, target


def _place_of(wanted: str, names: list[str], line: int, notes: Notes) -> int:
    """Return the place of the one column that the user gave by number or by name."""
    if re.fullmatch(r"[0-9]{1,6}", wanted) and 1 <= int(wanted) <= len(names):
        return int(wanted) - 1
    found = matches(wanted, names)
    if len(found) != 1:
        how_many = "more than one" if found else "no"
        problem = f"has {how_many} column {quoted(wanted)}"
        raise notes.error(line, f"{problem}; give --columns two of {listed(_titles(names))}")
    return found[0]


def _of_expected_languages(
    names: list[str], values: list[list[str]], line: int, notes: Notes
) -> list[int]:
    """Return the columns that are named as the expected languages, or none unless both are there.

    Of `de` and `de-AT`, the exact one wins.
    """
    tags = [
        None if is_serial(cells) else _language_of_side(name)
        for name, cells in zip(names, values, strict=False)
    ]
    places: list[int] = []
    for wanted in notes.expected.pair or ():
        suitable = [place for place, tag in enumerate(tags) if tag and suits(tag, wanted)]
        found = [place for place in suitable if place not in places]
        not_extra = [place for place in found if label_of(names[place]).meaning != "extra"]
        found = not_extra or found  # `de` wins over `de_comment`
        exact = [place for place in found if tags[place] == wanted]
        found = exact or found
        if len(found) > 1:
            choices = listed([quoted(names[place]) for place in found])
            problem = f"has several columns in one language ({choices})"
            raise notes.error(line, f"{problem}; give --columns the right two")
        places += found
    return places if len(places) == 2 else []


def _guess_columns(names: list[str], values: list[list[str]], line: int, notes: Notes) -> list[int]:
    """Return the columns that their names point to, or else those that hold sentences.

    The likely source comes first. There are more than two if nothing decides between them.
    """
    meanings = [label_of(name).meaning for name in names]
    places = [place for place, name in enumerate(names) if name or values[place]]

    # Numbers may be a side, as in `1, eins`, where the header says so, or where there are too few
    # to call them serial.
    is_named_as_sides = [meanings[place] for place in places] == ["source", "target"]
    is_tiny = len(places) <= 2 and not any(names) and max(map(len, values)) <= 2
    if not (is_named_as_sides or is_tiny):
        places = [place for place in places if not is_serial(values[place])]
    if len(places) < 2:
        problem = "has serial numbers where a side should be"
        raise notes.error(line, f"{problem}; add the side, or choose with --columns")

    sources = [place for place in places if meanings[place] == "source"]
    targets = [place for place in places if meanings[place] == "target"]
    if len(sources) == len(targets) == 1:
        return sources + targets
    places = _likeliest_sides(places, names, values)
    return sorted(places, key=lambda place: _ORDER_OF_ROLES.get(meanings[place], 0))


def _likeliest_sides(places: list[int], names: list[str], values: list[list[str]]) -> list[int]:
    """Narrow the columns by one sign of a side after another, but never to fewer than two."""
    labels = [label_of(name) for name in names]
    languages = {place for place in places if labels[place].is_language}
    sure_languages = {place for place in languages if labels[place].sure}
    # These two names are also the codes of Indonesian and Norwegian.
    languages |= {place for place in places if names[place].lower() in ("id", "no")}
    sentences = {place for place in places if has_sentences(values[place])}
    not_extra = {place for place in places if labels[place].meaning != "extra"}
    varied = {place for place in places if len(values[place]) == 1 or len(set(values[place])) > 1}

    for preferred in (sure_languages, sentences, not_extra, varied, languages):
        narrowed = [place for place in places if place in preferred]
        if len(narrowed) >= 2:
            places = narrowed
    return places


def _require_two_sides(places: list[int], names: list[str], line: int, notes: Notes) -> None:
    """Refuse a choice of columns that does not settle a source and a target."""
    titles = _titles(names)
    if len(places) > 2 and (any(names) or not notes.guesses):
        choices = listed([titles[place] for place in places])
        problem = "has more than two columns of text"
        raise notes.error(line, f"{problem}; give --columns two of {choices}")
    if places[0] == places[1]:
        problem = f"has names that are one column, {titles[places[0]]}"
        raise notes.error(line, f"{problem}; give --columns two")
    if not notes.guesses and any(_is_surely_extra(names[place]) for place in places):
        problem = f"has no column of translations beside its {listed(titles)}"
        raise notes.error(line, f"{problem}; add one")


def _is_surely_extra(name: str) -> bool:
    """Return whether a name is that of an extra, such as `notes`. `id` may be a language."""
    return label_of(name).meaning == "extra" and len(name) > 2


def _language_of_side(name: str) -> str | None:
    """Return the language of a side's column. Here `id` is Indonesian, and `bzd` is Bribri."""
    is_code = looks_like_code(name) and (len(name) == 2 or label_of(name).meaning not in ROLES)
    return language_of(name) if is_code else language_in(name)


def _remark_on_choice(
    source: int, target: int, names: list[str], values: list[list[str]], notes: Notes
) -> None:
    """Tell the user which columns were taken, unless there are just two, with no names."""
    titles = _titles(names)
    ignored = [
        title
        for place, title in enumerate(titles)
        if (names[place] or values[place]) and place not in (source, target)
    ]
    choice = f"source is column {titles[source]}, target is column {titles[target]}"
    if ignored:
        noun = "columns" if len(ignored) > 1 else "column"
        notes.remark(f"{choice}; ignored {noun} {listed(ignored)}")
    elif any(names):
        notes.remark(choice)


def _titles(names: list[str]) -> list[str]:
    """Return each column as messages call it: `2 ('de')`, or `2` if it has no name."""
    return [
        f"{number} ({quoted(name)})" if name else str(number)
        for number, name in enumerate(names, 1)
    ]
