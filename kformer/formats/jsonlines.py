"""JSON Lines: an object or an array on each line.

Objects may nest, as `{"translation": {"en": ...}}` does.
"""

import json
from collections.abc import Iterator
from itertools import chain
from typing import Any

from kformer.formats.columns import Columns
from kformer.formats.lines import take_sample
from kformer.formats.notes import Notes, NumberedPair
from kformer.formats.sides import choose_columns
from kformer.formats.tables import read_table

_NumberedRecord = tuple[int, Any]
"""A line's number and its texts, in a list or in a dict."""

# Numbers stay as they were written: a sentence may be "1984".
_DECODER = json.JSONDecoder(
    strict=False, parse_int=str, parse_float=str, parse_constant=lambda _: None
)
_ADVICE = 'write each line as one object, such as {"en": "Hello", "de": "Hallo"}'
_MAX_DEPTH = 8
_MAX_PREFIX = 200  # characters; each dotted key repeats its prefix


def starts_with_json(text: str) -> bool:
    """Return whether the first line of a text is a whole JSON object or array."""
    if not text.startswith(("{", "[")):
        return False
    first_line = text.partition("\n")[0].partition("\r")[0]
    try:
        json.loads(first_line)
    except RecursionError:
        return True  # and the reader will say that it nests too deeply
    except ValueError:
        return False
    return True


def read_jsonlines(
    lines: Iterator[str], columns: Columns | None, notes: Notes
) -> Iterator[NumberedPair]:
    """Yield the pairs in JSON Lines. Arrays are read as a table's rows, and objects by two keys."""
    records = _records(lines, notes)
    sample = take_sample(records)
    if not sample or isinstance(sample[0][1], list):
        yield from read_table(chain(sample, records), columns, notes)
        return
    source, target = _choose_keys(sample, columns, notes)
    for number, record in chain(sample, records):
        if source in record and target in record:
            yield number, record[source], record[target]
        else:
            notes.count("skipped, odd row (no text under one of the two keys)", number)


def _choose_keys(
    sample: list[_NumberedRecord], columns: Columns | None, notes: Notes
) -> tuple[str, str]:
    """Return the keys of the source and the target, chosen as the columns of a table are."""
    line = sample[0][0]
    records = [record for _, record in sample]
    texts_by_key: dict[str, list[str]] = {}
    for record in sorted(records, key=len, reverse=True):  # the fullest gives the keys their order
        for key, text in record.items():
            texts = texts_by_key.setdefault(key, [])
            if text:
                texts.append(text)
    keys = list(texts_by_key)
    if len(keys) < 2:
        raise notes.error(line, f"does not have two keys with text; {_ADVICE}")

    source, target = choose_columns(keys, list(texts_by_key.values()), columns, line, notes)
    if not columns:  # keys are often sorted, so their order says less than that of columns does
        notes.remark("--columns chooses other keys, or the other direction")
    return keys[source], keys[target]


def _records(lines: Iterator[str], notes: Notes) -> Iterator[_NumberedRecord]:
    """Yield each line's texts: all in lists if the first line is an array, or else all in dicts."""
    are_arrays = None
    for number, line in enumerate(lines, 1):
        line = line.strip("\ufeff \t")  # files joined with `cat` keep their byte-order marks
        if not line:
            continue
        value = _parse(line, number, notes)
        is_array = isinstance(value, list)
        if are_arrays is None:
            are_arrays = is_array
        if not are_arrays:
            yield number, dict(_texts(value))
        elif is_array:
            yield number, [item if isinstance(item, str) else "" for item in value]
        else:
            notes.count("skipped, odd row (not an array)", number)


def _parse(line: str, number: int, notes: Notes) -> Any:
    """Return the JSON value on a line. One array that holds all the records is refused."""
    if line == "[":  # as an indented array begins
        raise _array_of_records(number, notes)
    try:
        value = _DECODER.decode(line)
    except RecursionError:
        raise notes.error(number, f"is JSON that nests too deeply; {_ADVICE}") from None
    except json.JSONDecodeError:
        raise notes.error(number, f"is not a whole JSON value; {_ADVICE}") from None
    if isinstance(value, list) and value and all(isinstance(item, list | dict) for item in value):
        raise _array_of_records(number, notes)
    return value


def _array_of_records(number: int, notes: Notes) -> Exception:
    return notes.error(number, "opens an array of records; write one per line, as jq -c '.[]' does")


def _texts(value: Any, prefix: str = "", depth: int = 0) -> Iterator[tuple[str, str]]:
    """Yield each text in an object, after its dotted key in lower case. Null is an empty text."""
    if not isinstance(value, dict) or depth >= _MAX_DEPTH or len(prefix) >= _MAX_PREFIX:
        return
    for key, item in value.items():
        dotted_key = prefix + key.strip().lower()
        if item is None or isinstance(item, str):
            yield dotted_key, item or ""
        else:
            yield from _texts(item, f"{dotted_key}.", depth + 1)
