"""JSON Lines: an object or an array on each line. Objects may nest, as `{"translation": {"en": ...}}` does."""

import json
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

from kformer.messages import KformerError
from kformer.text.cleaning import clean
from kformer.text.columns import Columns, describe_choice, find_columns, guess_columns
from kformer.text.notes import Notes, Row
from kformer.text.tables import SAMPLE

_DECODER = json.JSONDecoder(strict=False, parse_int=str, parse_float=str, parse_constant=lambda _: None)


def read_jsonlines(lines: Iterator[str], name: str, columns: Columns | None, notes: Notes) -> Iterator[Row]:
    records = _records(lines, name)
    sample = list(islice(records, SAMPLE))
    if not sample:
        return
    keys = list(dict.fromkeys(key for _, record in sample for key in record))
    names = ["" if isinstance(key, int) else key for key in keys]
    where = f"{name}, line {sample[0][0]}"
    if columns:
        places = find_columns(columns, names, where)
    else:
        values = [[clean(record.get(key) or "") for key in keys] for _, record in sample]
        places = guess_columns(names, values, where)
    if any(names) or len(keys) > 2:
        notes.remark(describe_choice(names, places, [i for i in range(len(keys)) if i not in places]))
    source, target = keys[places[0]], keys[places[1]]
    for number, record in chain(sample, records):
        sides = record.get(source), record.get(target)
        if sides[0] is None or sides[1] is None:
            notes.count("skipped, odd row (no text under one of the two keys)", number)
        else:
            yield number, clean(sides[0]), clean(sides[1])


def _records(lines: Iterator[str], name: str) -> Iterator[tuple[int, dict[str | int, str]]]:
    for number, line in enumerate(lines, 1):
        if not (line := line.strip("\ufeff \t")):  # files joined with `cat` keep their byte-order marks
            continue
        try:
            value = _DECODER.decode(line)
            record = dict(_texts(value))
        except (json.JSONDecodeError, RecursionError):
            raise KformerError(
                f"{name}, line {number} is not a whole JSON value; mend it so that each line is one object, "
                'such as {"en": "Hello", "de": "Hallo"}.'
            ) from None
        if isinstance(value, list) and value and all(isinstance(item, list | dict) for item in value):
            raise KformerError(
                f"{name}, line {number} is an array of records; write one to a line, as `jq -c '.[]'` does."
            )
        yield number, record


def _texts(value: Any, prefix: str = "") -> Iterator[tuple[str | int, str]]:
    """Each text under its dotted key in lower case, or its place in an array. Null is an empty text."""
    if isinstance(value, list) and not prefix:
        yield from ((place, item or "") for place, item in enumerate(value) if isinstance(item, str | None))
    elif isinstance(value, dict):
        for key, item in value.items():
            if isinstance(item, str | None):
                yield prefix + key.strip().lower(), item or ""
            else:
                yield from _texts(item, f"{prefix}{key.strip().lower()}.")
