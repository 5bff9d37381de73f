"""Whole texts through an export, with their faults and alternatives: what the page and LibreTranslate's API give."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Iterator, Sequence
from itertools import islice
from typing import Any

from kformer.formats.document import Filled, Original
from kformer.formats.html_page import Html, passage_edits
from kformer.protection.faults import MISSING_LETTER, find_faults
from kformer.serving.rest import MAX_CHARACTERS, MAX_ROWS, Predict, Refusal
from kformer.text.sentences import MAX_ROW

Ask = Callable[[Predict], Awaitable[list[dict[str, Any]]]]

LONGEST_WITH_ALTERNATIVES = 1000  # characters
_CLOSE = 1.0  # an alternative's score is within this of the best
_CUTS = (r"\n\s*\n\s*", r"[.!?]\s+|[。！？]", r"\s+")  # where a text that is too long for one row is cut, best first


def check_size(texts: Sequence[str]) -> None:
    if len(texts) > MAX_ROWS or sum(map(len, texts)) > MAX_CHARACTERS:
        raise Refusal(
            413, f"The request is too long; send at most {MAX_ROWS:,} texts and {MAX_CHARACTERS:,} characters."
        )


async def translate(ask: Ask, texts: Sequence[str], signature: str) -> list[dict[str, Any]]:
    """For each text, its `translation`, its `faults` and, if the signature has one, its lowest `confidence`."""
    shares = [list(_rows(text)) for text in texts]
    outputs = iter(await ask(_predict(signature, [row for rows in shares for row, _ in rows])))

    def result(rows: list[tuple[str, str]]) -> dict[str, Any]:
        own = list(zip(rows, islice(outputs, len(rows)), strict=True))
        faults = []
        for (row, _), output in own:
            faults += _faults(row, output["translation"], output["truncated"])
            if output.get("unknown"):
                faults.append(MISSING_LETTER)
        return {
            "translation": "".join(output["translation"].decode() + gap for (_, gap), output in own),
            "faults": faults,
            "confidence": min(output.get("confidence", 1.0) for _, output in own),
        }

    return await asyncio.to_thread(list, map(result, shares))


async def translate_html(ask: Ask, pages: Sequence[str], signature: str) -> list[dict[str, Any]]:
    """As `translate-file` does. A passage whose tags would break stays as it is."""
    documents = await asyncio.to_thread(list, (Html(Original.of(page)) for page in pages))
    sources = [unit.source for document in documents for unit in document.units]
    results = iter(await translate(ask, sources, signature))
    answers = []
    for document in documents:
        own = dict(zip(document.units, results, strict=False))
        whole = {
            unit: Filled([result["translation"]], "")
            for unit, result in own.items()
            if all(result["translation"].count(token) == unit.source.count(token) for token in unit.codes.written)
        }
        text = document.original.edited(passage_edits(document.original, whole))
        answers.append(
            {"translation": text, "faults": [fault for result in own.values() for fault in result["faults"]]}
        )
    return answers


async def alternatives(ask: Ask, texts: Sequence[str], translations: Sequence[str]) -> list[list[str]]:
    """Other translations that pass the check, and that the model finds nearly as likely as the best."""
    texts = [text if len(text) <= LONGEST_WITH_ALTERNATIVES else "" for text in texts]

    def others(text: str, best: str, output: dict[str, Any]) -> list[str]:
        found = zip(output["translation"], output["score"], output["truncated"], strict=True)
        good = (
            x.decode() for x, score, cut in found if score > output["score"][0] - _CLOSE and not _faults(text, x, cut)
        )
        return [other for other in dict.fromkeys(good) if other and other != best]

    return await asyncio.to_thread(list, map(others, texts, translations, await ask(_predict("n_best", texts))))


def _predict(signature: str, texts: Sequence[str]) -> Predict:
    return Predict(signature, [{"text": text.encode(errors="replace")} for text in texts])


def _faults(source: str, translation: bytes, truncated: bool) -> list[str]:
    return [fault.text for fault in find_faults(source, translation.decode())] + ["cut at a length limit"] * truncated


def _rows(text: str) -> Iterator[tuple[str, str]]:
    """Each with the white space after it."""
    while len(text) > MAX_ROW:
        ends = (found.end() for cut in _CUTS for found in [*re.compile(cut).finditer(text, MAX_ROW // 2, MAX_ROW)][-1:])
        row, text = text[: (end := next(ends, MAX_ROW))], text[end:]
        yield row.rstrip(), row[len(row.rstrip()) :]
    yield text, ""
