"""Whole texts through an export, with their faults and alternatives."""

import asyncio
import re
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

from kformer.documents.pages.html_page import Html, Passage, passage_edits
from kformer.formats.document import Filled, Original
from kformer.protection.faults import MISSING_LETTER, find_faults
from kformer.protection.spans import hide
from kformer.serving.rest import MAX_CHARACTERS, MAX_ROWS, Predict, too_long
from kformer.support.languages import Languages
from kformer.text import sentences
from kformer.text.markers import MARKER, Marked
from kformer.text.sentences import MAX_ROW

LONGEST_WITH_ALTERNATIVES = 1000  # characters
TRUNCATED = "cut at a length limit, or a word was cut in two"
_LEFT_AS_IT_IS = "a passage was left untranslated, since its tags could not be kept"
_TAG = re.compile("<[^<>]*>")
_CLOSE = 1.0  # an alternative's score is within this of the best

# Where a text that is too long for one row is cut, best first
_BLANK_LINE = re.compile(r"\n\s*\n\s*")
_SENTENCE_END = re.compile(r"[.!?]\s+|[。！？]")
_SPACE = re.compile(r"\s+")

Outputs = dict[str, Any]  # of a signature, for one row


class Model(NamedTuple):
    """A served model, as one request sees it."""

    ask: Callable[[Predict], Awaitable[list[Outputs]]]
    signature: str  # the one that tells most about the best translation
    languages: Languages
    task: str = "translation"


class Result(NamedTuple):
    """The translation of a whole text, with the reasons to doubt it."""

    translation: str
    faults: list[str]
    confidence: float = 1.0  # the lowest of its rows; an older export tells none


class Row(NamedTuple):
    """As much of a text as an export takes at once."""

    text: str
    gap: str  # the white space after it


def check_size(texts: Sequence[str]) -> None:
    """Refuse a request with too much text."""
    if len(texts) > MAX_ROWS or sum(map(len, texts)) > MAX_CHARACTERS:
        raise too_long()


async def translate(model: Model, texts: Sequence[str]) -> list[Result]:
    """Translate texts of any length, and check the translations."""
    rows_of_texts = [list(_rows(text)) for text in texts]
    all_rows = [row.text for rows in rows_of_texts for row in rows]
    outputs = iter(await model.ask(_predict(model.signature, all_rows)))

    def results() -> list[Result]:
        return [_joined(model, rows, list(islice(outputs, len(rows)))) for rows in rows_of_texts]

    return await asyncio.to_thread(results)


async def translate_html(model: Model, pages: Sequence[str]) -> list[Result]:
    """Translate pages as `translate-file` does. A passage whose tags would break stays as it is."""
    documents = await asyncio.to_thread(list, map(_read_html, pages))
    passages = [passage for document in documents for passage in document.units]
    sources = ["" if passage.problem else passage.source for passage in passages]
    found = iter(await translate(model, sources))

    def results() -> list[Result]:
        return [
            _filled(document, list(islice(found, len(document.units)))) for document in documents
        ]

    return await asyncio.to_thread(results)


async def alternatives(
    model: Model, texts: Sequence[str], translations: Sequence[str]
) -> list[list[str]]:
    """Return each text's other translations that pass the check and are close to the best."""
    texts = [text if len(text) <= LONGEST_WITH_ALTERNATIVES else "" for text in texts]
    outputs = await model.ask(_predict("n_best", texts))

    def others(text: str, best: str, output: Outputs) -> list[str]:
        lowest_score = output["score"][0] - _CLOSE
        good = []
        for encoded, score, truncated in zip(
            output["translation"], output["score"], output["truncated"], strict=True
        ):
            other = encoded.decode()
            if score > lowest_score and not truncated and not _faults(model, text, other):
                good.append(other)
        return [other for other in dict.fromkeys(good) if other and other != best]

    return await asyncio.to_thread(list, map(others, texts, translations, outputs))


def sentences_of(text: str) -> list[str]:
    """Return a text's sentences. As for a model, a full stop inside a tag or a link ends none."""
    found = []
    for row in _rows(text):
        marked = hide(row.text, protect=True, keep_lines=False)
        spans = iter(marked.spans)
        for sentence in sentences.split(marked.text):
            own_spans = list(islice(spans, len(re.findall(MARKER, sentence))))
            found.append(Marked(sentence, own_spans).filled())
    return found


def _predict(signature: str, texts: Sequence[str]) -> Predict:
    return Predict(signature, [{"text": text.encode(errors="replace")} for text in texts])


def _faults(model: Model, source: str, translation: str) -> list[str]:
    if model.task == "plain":  # whose output need not keep anything of its source
        return []
    return [fault.text for fault in find_faults(source, translation, languages=model.languages)]


def _joined(model: Model, rows: list[Row], outputs: list[Outputs]) -> Result:
    """Return the result for a text, from the outputs for its rows."""
    pieces = []
    faults = []
    for row, output in zip(rows, outputs, strict=True):
        translation = output["translation"].decode()
        pieces += [translation, row.gap]
        faults += _faults(model, row.text, translation)
        if output["truncated"]:
            faults.append(TRUNCATED)
        if output.get("unknown"):
            faults.append(MISSING_LETTER)
    confidence = min(output.get("confidence", 1.0) for output in outputs)
    return Result("".join(pieces), faults, confidence)


def _read_html(page: str) -> Html:
    return Html(Original.of(page))


def _filled(document: Html, results: list[Result]) -> Result:
    """Return the result for a page, from the results for its passages."""
    translations = {}
    faults = []
    for passage, result in zip(document.units, results, strict=True):
        faults += result.faults
        if not passage.problem and _keeps_tags(passage, result.translation):
            translations[passage] = Filled([result.translation], "")
        else:
            faults.append(_LEFT_AS_IT_IS)
    edits = passage_edits(document.original, translations)
    return Result(document.original.edited(edits), faults)


def _keeps_tags(passage: Passage, translation: str) -> bool:
    """Return whether a translation has one token for each piece of a passage's markup.

    Text that only looks like a token, such as `&lt;x1/&gt;`, would become a second copy of the tag.
    """
    expected = {token: len(written) for token, written in passage.codes.written.items()}
    return _counts(expected, passage.source) == _counts(expected, translation) == expected


def _counts(tokens: Iterable[str], text: str) -> dict[str, int]:
    """Return how often a text has each token. The tags, which may be thousands, take one pass."""
    tags = Counter(_TAG.findall(text))
    return {token: tags[token] if _TAG.fullmatch(token) else text.count(token) for token in tokens}


def _rows(text: str) -> Iterator[Row]:
    """Cut a text into rows that an export takes whole."""
    while len(text) > MAX_ROW:
        end = _end_of_first_row(text)
        row = text[:end].rstrip()
        yield Row(row, text[len(row) : end])
        text = text[end:]
    yield Row(text, "")


def _end_of_first_row(text: str) -> int:
    """Return the last place of the best kind, in the second half of the longest row."""
    for cut in (_BLANK_LINE, _SENTENCE_END, _SPACE):
        if places := list(cut.finditer(text, MAX_ROW // 2, MAX_ROW)):
            return places[-1].end()
    return MAX_ROW
