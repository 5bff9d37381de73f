"""What the page asks for: the models, and a translation with the reasons to doubt it."""

import asyncio
import hashlib
import json
from collections.abc import Mapping
from typing import Any

from kformer.protection.faults import faults_to_report
from kformer.serving import results
from kformer.serving.rest import Refusal
from kformer.serving.versions import Version


def description(version: Version, is_public: bool) -> dict[str, Any]:
    """Describe a model. What it was exported from is left out if the description `is_public`."""
    digest = hashlib.sha256(json.dumps(version.record).encode()).hexdigest()
    return {
        "name": version.name,
        "version": version.number,
        "languages": str(version.languages) if version.languages.pair else "",
        "export": digest[:16],  # tells apart two exports with one name and number
        "record": {} if is_public else version.record,
    }


async def answer(
    fields: Mapping[str, Any], version: Version, model: results.Model
) -> dict[str, Any]:
    """Answer one of the page's three questions about a `text`, which it asks in turn.

    | Other field   | Answer                                              |
    | none          | The translation, with its faults and its confidence |
    | `by_sentence` | Each sentence's own confidence                      |
    | `best`        | The alternatives to that translation                |
    """
    text = fields.get("text")
    if not isinstance(text, str) or not isinstance(fields.get("best", ""), str):
        raise Refusal(
            400, "Invalid request: text must be a string, and so must best if it is given."
        )
    results.check_size([text])
    if "best" in fields:
        (others,) = await results.alternatives(model, [text], [fields["best"]])
        return {"alternatives": others}

    decoding = version.record.get("decoding", {})
    sentences = [text]
    if decoding.get("split_sentences", True):
        sentences = await asyncio.to_thread(results.sentences_of, text)
    if fields.get("by_sentence"):
        return {"sentences": await _confidences(model, sentences)}

    (result,) = await results.translate(model, [text])
    reported = {*faults_to_report(result.faults, decoding.get("protect", True)), results.TRUNCATED}
    return {
        "translation": result.translation,
        "faults": [fault for fault in result.faults if fault in reported],
        "confidence": result.confidence,
        "sentence_count": len(sentences),
        "version": version.number,
    }


async def _confidences(model: results.Model, sentences: list[str]) -> list[dict[str, Any]]:
    """Translate each sentence alone. An export gives only a row's mean, which hides a bad one."""
    distinct = list(dict.fromkeys(sentences))
    found = await results.translate(model, distinct)
    return [
        {"text": text, "confidence": result.confidence}
        for text, result in zip(distinct, found, strict=True)
    ]
