"""A model folder's `README.md`: a model card, with the front matter that the Hugging Face Hub reads."""

import hashlib
import re
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from kformer.description import Metadata
from kformer.files import explaining_write_errors, replace_together

CARD = "README.md"
_SEAL = re.compile(rb"(?s)(.*)<!-- kformer renews this card until you edit it: (\w+) -->\n")
_HUB_LICENCES = re.compile(r"apache-2\.0|mit|cc0-1\.0|cc-by(-nc)?(-sa|-nd)?-4\.0|[al]?gpl-3\.0|bsd-[23]-clause|other")


class Training(NamedTuple):
    pairs: int
    validation_pairs: int
    bleu: float


def write_card(folder: Path, metadata: Metadata, training: Training | None = None) -> bool:
    """It names no local path, and quotes no data."""
    origin, pair = metadata.origin, metadata.languages.pair
    parent, licence = (origin.source if origin and origin.revision else None), origin and origin.license
    front: dict[str, Any] = {"library_name": "kformer", "pipeline_tag": "translation", "base_model": parent}
    front["language"] = list(dict.fromkeys(tag.partition("-")[0] for tag in metadata.languages if tag))
    front["license"] = licence and (licence if _HUB_LICENCES.fullmatch(licence) else "other")
    front["license_name"] = licence and licence != front["license"] and re.sub("[^a-z0-9.]+", "-", licence.lower())
    facts = {"Languages": pair and metadata.languages, "Licence": front["license_name"] or licence or "not stated"}
    facts["Fine-tuned from" if origin and origin.fine_tuned else "Imported from"] = parent
    if training:
        facts["Training pairs"] = f"{training.pairs:,}"
        facts["Validation BLEU"] = f"{training.bleu:.2f}, on {training.validation_pairs:,} pairs that chose this model"
        result = {"task": {"type": "translation"}, "dataset": {"type": "private", "name": "Validation set"}}
        metrics = [{"type": "bleu", "value": round(training.bleu, 2)}]
        front |= {
            "training_pairs": training.pairs,
            "model-index": [{"name": "model", "results": [result | {"metrics": metrics}]}],
        }
    lines = [
        f"---\n{yaml.safe_dump({key: value for key, value in front.items() if value}, sort_keys=False)}---\n",
        "# A kformer translation model\n",
        *(f"- {name}: {value}" for name, value in facts.items() if value),
        "\n```sh\nkformer import OWNER/NAME --out model\nkformer translate model input.txt\n```\n\n",
    ]
    text = "\n".join(lines).encode()
    return replace_card(folder, b"%b<!-- kformer renews this card until you edit it: %b -->\n" % (text, _digest(text)))


def replace_card(folder: Path, content: bytes) -> bool:
    """Unless the folder has one that is not as kformer wrote it. Says whether it was written."""
    with explaining_write_errors(folder):
        sealed = (folder / CARD).is_file() and _SEAL.fullmatch((folder / CARD).read_bytes())
        if is_own := not (folder / CARD).exists() or bool(sealed and sealed[2] == _digest(sealed[1])):
            replace_together(folder, {CARD: content})
    return is_own


def _digest(text: bytes) -> bytes:
    return hashlib.sha256(text).hexdigest()[:16].encode()
