"""JSON Lines: an object or an array on each line. Objects may nest, as `{"translation": {"en": ...}}` does."""

import json
import re
from collections.abc import Iterator
from itertools import chain
from typing import Any

from kformer.corpus.columns import Columns, Row, choose_columns
from kformer.corpus.lines import take_sample
from kformer.corpus.report import Notes, NumberedPair
from kformer.corpus.tables import read_table
from kformer.text.cleaning import clean

_Values = Iterator[tuple[int, Any]]  # each line's number and value

# Numbers stay as they were written: a sentence may be "1984".
_DECODER = json.JSONDecoder(strict=False, parse_int=str, parse_float=str, parse_constant=lambda _: None)
_EXAMPLE = 'write each line as one object, such as {"en": "Hello", "de": "Hallo"}'
_MAX_DEPTH, _MAX_PREFIX = 8, 200  # of dotted keys, which repeat their prefix


def starts_with_json(text: str) -> bool:
    try:
        return isinstance(json.loads(re.split(r"[\r\n]", text, maxsplit=1)[0]), dict | list)
    except (ValueError, RecursionError) as error:
        return isinstance(error, RecursionError)


def read_jsonlines(lines: Iterator[str], columns: Columns | None, notes: Notes) -> Iterator[NumberedPair]:
    values = _values(lines, notes)
    if (first := next(values, None)) is None:
        return iter(())
    if isinstance(first[1], list):
        return read_table(_arrays(chain([first], values), notes), columns, notes)
    return _objects(chain([first], values), columns, notes)


def _values(lines: Iterator[str], notes: Notes) -> _Values:
    for number, line in enumerate(lines, 1):
        if not (line := line.strip("\ufeff \t")):  # files joined with `cat` keep their byte-order marks
            continue
        try:
            value = [{}] if line == "[" else _DECODER.decode(line)  # a lone bracket opens an indented array
        except json.JSONDecodeError:
            raise notes.error(number, f"is not a whole JSON value; {_EXAMPLE}") from None
        except RecursionError:
            raise notes.error(number, f"is JSON that nests too deeply; {_EXAMPLE}") from None
        if isinstance(value, list) and value and all(isinstance(item, list | dict) for item in value):
            raise notes.error(number, "opens an array of records; write one a line, as jq -c '.[]' does")
        yield number, value


def _arrays(values: _Values, notes: Notes) -> Iterator[Row]:
    for number, value in values:
        if isinstance(value, list):
            yield number, [item if isinstance(item, str) else "" for item in value]
        else:
            notes.count("skipped, odd row (not an array)", number)


def _objects(values: _Values, columns: Columns | None, notes: Notes) -> Iterator[NumberedPair]:
    records = ((number, dict(_texts(value))) for number, value in values)
    sample = take_sample(records)
    texts: dict[str, list[str]] = {}
    for key, text in chain.from_iterable(record.items() for _, record in sample):
        texts.setdefault(key, []).extend([text] if text else [])
    if len(keys := list(texts)) < 2:
        raise notes.error(sample[0][0], f"does not have two keys with text; {_EXAMPLE}")
    source, target = (keys[i] for i in choose_columns(keys, list(texts.values()), columns, sample[0][0], notes))
    if not columns:  # keys are often sorted, so their order says less than that of columns does
        notes.remark("--columns chooses other keys, or the other direction")
    for number, record in chain(sample, records):
        if source in record and target in record:
            yield number, clean(record[source]), clean(record[target])
        else:
            notes.count("skipped, odd row (no text under one of the two keys)", number)


def _texts(value: Any, prefix: str = "", depth: int = 0) -> Iterator[tuple[str, str]]:
    """Each text in an object, under its dotted key in lower case. Null is an empty text."""
    if isinstance(value, dict) and depth < _MAX_DEPTH and len(prefix) < _MAX_PREFIX:
        for key, item in value.items():
            if item is None or isinstance(item, str):
                yield prefix + key.strip().lower(), item or ""
            else:
                yield from _texts(item, f"{prefix}{key.strip().lower()}.", depth + 1)
