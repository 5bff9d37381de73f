"""JSON Lines: an object or an array on each line. Objects may nest, as `{"translation": {"en": ...}}` does."""

import json
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

from kformer.corpus.columns import Columns, describe_choice, find_columns, guess_columns
from kformer.corpus.report import Notes, NumberedPair
from kformer.corpus.tables import SAMPLE, Cells, read_table
from kformer.messages import KformerError
from kformer.text.cleaning import clean

_Values = Iterator[tuple[int, Any]]  # each line's number and value

# Numbers stay as they were written: a sentence may be "1984".
_DECODER = json.JSONDecoder(strict=False, parse_int=str, parse_float=str, parse_constant=lambda _: None)
_MAX_DEPTH = 8


def read_jsonlines(lines: Iterator[str], name: str, columns: Columns | None, notes: Notes) -> Iterator[NumberedPair]:
    values = _values(lines, name)
    first = next(values, None)
    if first is None:
        return iter(())
    if isinstance(first[1], list):
        return read_table(_arrays(chain([first], values), notes), name, columns, notes)
    return _objects(chain([first], values), name, columns, notes)


def _values(lines: Iterator[str], name: str) -> _Values:
    for number, line in enumerate(lines, 1):
        if not (line := line.strip("\ufeff \t")):  # files joined with `cat` keep their byte-order marks
            continue
        try:
            value = _DECODER.decode(line)
        except (json.JSONDecodeError, RecursionError):
            if line == "[":
                raise _one_array(name, number) from None
            raise KformerError(
                f"{name}, line {number} is not a whole JSON value; mend it so that each line is one object, "
                'such as {"en": "Hello", "de": "Hallo"}.'
            ) from None
        if isinstance(value, list) and value and all(isinstance(item, list | dict) for item in value):
            raise _one_array(name, number)
        yield number, value


def _one_array(name: str, line: int) -> KformerError:
    return KformerError(f"{name}, line {line} opens an array of records; write one a line, as jq -c '.[]' does.")


def _arrays(values: _Values, notes: Notes) -> Iterator[Cells]:
    for number, value in values:
        if isinstance(value, list):
            yield number, [item if isinstance(item, str) else "" for item in value]
        else:
            notes.count("skipped, odd row (not an array)", number)


def _objects(values: _Values, name: str, columns: Columns | None, notes: Notes) -> Iterator[NumberedPair]:
    records = ((number, dict(_texts(value))) for number, value in values)
    sample = list(islice(records, SAMPLE))
    keys = list(dict.fromkeys(key for _, record in sample for key in record))
    where = f"{name}, line {sample[0][0]}"
    if len(keys) < 2:
        raise KformerError(
            f'{where} does not have two keys with text; write each line as {{"en": "Hello", "de": "Hallo"}}.'
        )
    if columns:
        places = find_columns(columns, keys, where)
    else:
        places = guess_columns(keys, [[record.get(key, "") for key in keys] for _, record in sample], where)
    choice = describe_choice(keys, places, [i for i in range(len(keys)) if i not in places])
    # Keys are often sorted, so their order says less about the direction than that of columns does.
    notes.remark(choice if columns else f"{choice}; --columns chooses otherwise")
    source, target = keys[places[0]], keys[places[1]]
    for number, record in chain(sample, records):
        if source in record and target in record:
            yield number, clean(record[source]), clean(record[target])
        else:
            notes.count("skipped, odd row (no text under one of the two keys)", number)


def _texts(value: Any, prefix: str = "", depth: int = 0) -> Iterator[tuple[str, str]]:
    """Each text in an object, under its dotted key in lower case. Null is an empty text."""
    if isinstance(value, dict) and depth < _MAX_DEPTH:
        for key, item in value.items():
            if item is None or isinstance(item, str):
                yield prefix + key.strip().lower(), item or ""
            else:
                yield from _texts(item, f"{prefix}{key.strip().lower()}.", depth + 1)
