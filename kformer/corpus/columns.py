"""Which two columns of a table hold the source and the target."""

import re
from collections.abc import Sequence

from kformer.corpus.labels import OTHER, SOURCE, TARGET, matches, meaning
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
