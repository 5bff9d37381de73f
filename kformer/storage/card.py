"""A model folder's `README.md`: a model card, with the front matter that the Hugging Face Hub reads."""

import hashlib
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from kformer.storage.description import Metadata, Origin
from kformer.support.files import explaining_write_errors, replace_together
from kformer.support.messages import warn

CARD = "README.md"
_SEAL = re.compile(rb"(?s)(.*)<!-- kformer renews this card until you edit it: (\w+) -->\n")
_HUB_LICENCES = re.compile(
    r"apache-2\.0|mit|cc0-1\.0|cc-by(-nc)?(-sa|-nd)?-4\.0|[al]?gpl-3\.0|bsd-[23]-clause|other"
)
_FRONT_MATTER = re.compile(r"(?ms)\s*---[ \t]*\n(.*?)^---[ \t]*$")
_NO_VALUE = ("", "~", "null")  # as YAML spells it
_BETWEEN_LICENCES = ", "


class Training(NamedTuple):
    pairs: int
    validation_pairs: int
    bleu: float


def write_card(folder: Path, metadata: Metadata, training: Training | None = None) -> bool:
    """Write the folder's card as `replace_card` does. The card names no local path, and quotes no data."""
    origin, pair = metadata.origin, metadata.languages.pair
    parent = origin.source if origin and origin.revision else None
    licence = origin.license if origin else None
    front: dict[str, Any] = {
        "library_name": "kformer",
        "pipeline_tag": "translation",
        "base_model": parent,
    }
    front["language"] = list(
        dict.fromkeys(tag.partition("-")[0] for tag in metadata.languages if tag)
    )
    front |= _licence_fields(licence)
    facts = {"Languages": pair and metadata.languages, "Licence": licence or "not stated"}
    facts["Fine-tuned from" if origin and origin.fine_tuned else "Imported from"] = parent
    if training:
        facts["Training pairs"] = f"{training.pairs:,}"
        facts["Validation BLEU"] = (
            f"{training.bleu:.2f}, on {training.validation_pairs:,} pairs that chose this model"
        )
        result = {
            "task": {"type": "translation"},
            "dataset": {"type": "private", "name": "Validation set"},
        }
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
    return replace_card(
        folder,
        b"%b<!-- kformer renews this card until you edit it: %b -->\n" % (text, _digest(text)),
    )


def replace_card(folder: Path, content: bytes) -> bool:
    """Write the card, unless the folder has one that a person has edited. Return whether it was written."""
    with explaining_write_errors(folder):
        sealed = (folder / CARD).is_file() and _SEAL.fullmatch((folder / CARD).read_bytes())
        if is_own := not (folder / CARD).exists() or bool(
            sealed and sealed[2] == _digest(sealed[1])
        ):
            replace_together(folder, {CARD: content})
    return is_own


def with_cards_licence(metadata: Metadata, folder: Path) -> Metadata:
    """Return the metadata with the licences on the folder's card added to those of its origin."""
    # A model with no origin was trained here. Calling it fine-tuned keeps an import from overwriting it.
    origin = metadata.origin or Origin(source=folder.resolve().name, fine_tuned=True)
    licence = join_licences(origin.license, read_licences(folder / CARD))
    if licence == origin.license:
        return metadata
    return metadata.model_copy(update={"origin": origin.model_copy(update={"license": licence})})


def read_licences(card: Path) -> list[str]:
    """Return the licences that a card's front matter names. A missing or damaged card names none."""
    front = _front_matter(card)
    listed = _names_in(front.get("license"))
    named = _names_in(front.get("license_name"))
    if named:  # then "other" only points to the name
        listed = [licence for licence in listed if licence != "other"]
    return listed + named


def join_licences(known: str | None, more: Iterable[str]) -> str | None:
    """Return the known licences, followed by those of `more` that are new.

    A card that kformer wrote has one slug for all the licences that were known then, which is no new licence.
    """
    licences = known.split(_BETWEEN_LICENCES) if known else []
    earlier_lists = [licences[:count] for count in range(1, len(licences) + 1)]
    own_slugs = {_slug(_BETWEEN_LICENCES.join(earlier)) for earlier in earlier_lists}
    for licence in more:
        if licence not in own_slugs and not _is_among(licence, licences):
            licences.append(licence)
    return _BETWEEN_LICENCES.join(licences) if licences else known


def _is_among(licence: str, licences: list[str]) -> bool:
    """Return whether the licence is listed. They are compared as text, since a licence's name may hold a comma."""
    listed = _BETWEEN_LICENCES.join(["", *licences, ""])
    wanted = _BETWEEN_LICENCES.join(["", licence, ""])
    return wanted.casefold() in listed.casefold()


def _front_matter(card: Path) -> dict[str, Any]:
    """Return a card's front matter, with every scalar as text, so that a bad date elsewhere hides no licence."""
    try:
        text = card.read_text(encoding="utf-8-sig", errors="replace") if card.is_file() else ""
    except OSError as error:
        warn(f"cannot read {card} ({error.strerror}), so a licence that it names is not passed on")
        return {}
    block = _FRONT_MATTER.match(text)
    if not block or "license" not in block[1]:
        return {}
    try:
        fields = yaml.load(block[1], yaml.BaseLoader)
    except (yaml.YAMLError, ValueError, OverflowError, RecursionError):
        warn(
            f"the front matter of {card} is not valid YAML, so the licence that it names is not passed on"
        )
        return {}
    return fields if isinstance(fields, dict) else {}


def _names_in(field: Any) -> list[str]:
    """Return the name or the list of names in a field of the front matter, each as one printable line."""
    values = field if isinstance(field, list) else [field]
    lines = (" ".join(value.split()) for value in values if isinstance(value, str))
    names = ("".join(filter(str.isprintable, line)) for line in lines)
    return [name for name in names if name.lower() not in _NO_VALUE]


def _licence_fields(licence: str | None) -> dict[str, str]:
    """Return the front matter for a licence. The Hub takes one of its own ids, or else "other" and a slug."""
    if not licence:
        return {}
    if _HUB_LICENCES.fullmatch(licence):
        return {"license": licence}
    return {"license": "other", "license_name": _slug(licence)}


def _slug(licence: str) -> str:
    return re.sub("[^a-z0-9.]+", "-", licence.lower())


def _digest(text: bytes) -> bytes:
    return hashlib.sha256(text).hexdigest()[:16].encode()
