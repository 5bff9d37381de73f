"""A model folder's `README.md`: a model card, with front matter for the Hugging Face Hub."""

import hashlib
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from kformer.config import METRIC_NAMES, Metric
from kformer.storage.description import Metadata, Origin
from kformer.support.files import explaining_write_errors, replace_together
from kformer.support.messages import warn

CARD = "README.md"

# A card that kformer wrote ends with a seal: a comment that holds a digest of all before it.
_SEAL = b"<!-- kformer renews this card until you edit it: %b -->\n"
_SEALED_CARD = re.compile(rb"(?s)(?P<text>.*)" + _SEAL % rb"(?P<digest>\w+)")

_USAGE = (
    "\n```sh\nkformer import OWNER/NAME --out model\nkformer translate model input.txt\n```\n\n"
)

_MADE_PAIRS = {
    "target-text": "Further pairs, whose sources were made by a model",
    "source-text": "Further pairs, whose targets were made by a model",
    "replay": "Further pairs, of model-written sentences as the parent model translates them",
}

_CREATIVE_COMMONS = r"cc0-1\.0|cc-by(-nc)?(-sa|-nd)?-4\.0"
_SOFTWARE_LICENCES = r"apache-2\.0|mit|[al]?gpl-3\.0|bsd-[23]-clause"
_HUB_LICENCES = re.compile(f"{_CREATIVE_COMMONS}|{_SOFTWARE_LICENCES}|other")

_FENCE = r"---[ \t]*"
_FRONT_MATTER = re.compile(rf"(?ms)\s*{_FENCE}\n(?P<yaml>.*?)^{_FENCE}$")
_NO_VALUE = ("", "~", "null")  # as YAML spells it
_BETWEEN_LICENCES = ", "


class Training(NamedTuple):
    """What a card says about the run that trained the model."""

    pairs: int
    validation_pairs: int
    score: float  # on the validation pairs
    metric: Metric = "bleu"
    made: Mapping[str, int] = {}  # pairs that a model has made, by the kind of their text


def write_card(folder: Path, metadata: Metadata, training: Training | None = None) -> bool:
    """Write the folder's card as `replace_card` does, and return whether it was written.

    The card names no local path, and quotes no data.
    """
    front_matter = yaml.safe_dump(_hub_fields(metadata, training), sort_keys=False)
    kind = "translation" if metadata.task == "translation" else "sequence-to-sequence"
    lines = [f"---\n{front_matter}---\n", f"# A kformer {kind} model\n"]
    lines += [f"- {name}: {value}" for name, value in _facts(metadata, training).items()]
    lines.append(_USAGE)
    text = "\n".join(lines).encode()
    return replace_card(folder, text + _SEAL % _digest(text))


def _hub_fields(metadata: Metadata, training: Training | None) -> dict[str, Any]:
    """Return the fields of the front matter, without those that have no value."""
    languages = [tag.partition("-")[0] for tag in metadata.languages if tag]
    fields: dict[str, Any] = {
        "library_name": "kformer",
        "pipeline_tag": "translation",
        "base_model": _parent_on_hub(metadata.origin),
        "language": list(dict.fromkeys(languages)),
    }
    if metadata.origin:
        fields |= _licence_fields(metadata.origin.license)
    if training:
        result = {
            "task": {"type": "translation"},
            "dataset": {"type": "private", "name": "Validation set"},
            "metrics": [{"type": training.metric, "value": round(training.score, 2)}],
        }
        fields["training_pairs"] = training.pairs
        fields["model-index"] = [{"name": "model", "results": [result]}]
    return {name: value for name, value in fields.items() if value}


def _facts(metadata: Metadata, training: Training | None) -> dict[str, str]:
    """Return what the card lists for a person to read."""
    origin = metadata.origin
    facts = {}
    if metadata.languages.pair:
        facts["Languages"] = str(metadata.languages)
    facts["Licence"] = origin.license if origin and origin.license else "not stated"
    parent = _parent_on_hub(origin)
    if origin and parent:
        relation = "Fine-tuned from" if origin.fine_tuned else "Imported from"
        facts[relation] = parent
    if training:
        facts["Training pairs"] = f"{training.pairs:,}"
        for kind, count in training.made.items():
            facts[_MADE_PAIRS[kind]] = f"{count:,}"
        facts[f"Validation {METRIC_NAMES[training.metric]}"] = (
            f"{training.score:.2f}, on {training.validation_pairs:,} pairs that chose this model"
        )
    return facts


def _parent_on_hub(origin: Origin | None) -> str | None:
    """Return the Hub id of the model that this one came from. A local folder has no revision."""
    return origin.source if origin and origin.revision else None


def replace_card(folder: Path, content: bytes) -> bool:
    """Write the card, unless a person has edited the folder's. Return whether it was written."""
    card = folder / CARD
    with explaining_write_errors(folder):
        if card.exists() and not _is_unedited(card):
            return False
        replace_together(folder, {CARD: content})
    return True


def _is_unedited(card: Path) -> bool:
    """Return whether a card is still as kformer wrote it."""
    if not card.is_file():
        return False
    sealed = _SEALED_CARD.fullmatch(card.read_bytes())
    return sealed is not None and sealed["digest"] == _digest(sealed["text"])


def with_cards_licence(metadata: Metadata, folder: Path) -> Metadata:
    """Return the metadata with the licences on the folder's card added to those of its origin."""
    return _with_licences(metadata, read_licences(folder / CARD), folder.resolve().name)


def with_licence(metadata: Metadata, licence: str | None, source: str) -> Metadata:
    """Return the metadata with the licence of `source`, a model whose output it was trained on."""
    return _with_licences(metadata, licence.split(_BETWEEN_LICENCES) if licence else [], source)


def _with_licences(metadata: Metadata, licences: list[str], source: str) -> Metadata:
    # A model with no origin was trained here. Calling it fine-tuned keeps an import from
    # overwriting it.
    origin = metadata.origin or Origin(source=source, fine_tuned=True)
    licence = join_licences(origin.license, licences)
    if licence == origin.license:
        return metadata
    origin = origin.model_copy(update={"license": licence})
    return metadata.model_copy(update={"origin": origin})


def read_licences(card: Path) -> list[str]:
    """Return the licences in a card's front matter. A missing or damaged card names none."""
    front = _front_matter(card)
    listed = _names_in(front.get("license"))
    named = _names_in(front.get("license_name"))
    if named:  # then "other" only points to the name
        listed = [licence for licence in listed if licence != "other"]
    return listed + named


def join_licences(known: str | None, more: Iterable[str]) -> str | None:
    """Return the known licences, followed by those of `more` that are new.

    A card that kformer wrote has one slug for all the licences that were known then, which is no
    new licence.
    """
    licences = known.split(_BETWEEN_LICENCES) if known else []
    earlier_lists = [licences[:count] for count in range(1, len(licences) + 1)]
    own_slugs = {_slug(_BETWEEN_LICENCES.join(earlier)) for earlier in earlier_lists}
    for licence in more:
        if licence not in own_slugs and not _is_among(licence, licences):
            licences.append(licence)
    return _BETWEEN_LICENCES.join(licences) if licences else known


def _is_among(licence: str, licences: list[str]) -> bool:
    """Return whether the licence is listed.

    They are compared as text, since a licence's name may hold a comma.
    """
    listed = _BETWEEN_LICENCES.join(["", *licences, ""])
    wanted = _BETWEEN_LICENCES.join(["", licence, ""])
    return wanted.casefold() in listed.casefold()


def _front_matter(card: Path) -> dict[str, Any]:
    """Return a card's front matter, if it may name a licence.

    Every scalar stays text, so that a bad date elsewhere hides no licence.
    """
    try:
        text = card.read_text(encoding="utf-8-sig", errors="replace") if card.is_file() else ""
    except OSError as error:
        warn(f"cannot read {card} ({error.strerror}), so a licence that it names is not passed on")
        return {}
    block = _FRONT_MATTER.match(text)
    if not block or "license" not in block["yaml"]:
        return {}
    try:
        fields = yaml.load(block["yaml"], yaml.BaseLoader)
    except (yaml.YAMLError, ValueError, OverflowError, RecursionError):
        warn(
            f"the front matter of {card} is not valid YAML, "
            "so the licence that it names is not passed on"
        )
        return {}
    return fields if isinstance(fields, dict) else {}


def _names_in(field: Any) -> list[str]:
    """Return the one or more names in a field of the front matter, each as a printable line."""
    values = field if isinstance(field, list) else [field]
    lines = (" ".join(value.split()) for value in values if isinstance(value, str))
    names = ("".join(filter(str.isprintable, line)) for line in lines)
    return [name for name in names if name.lower() not in _NO_VALUE]


def _licence_fields(licence: str | None) -> dict[str, str]:
    """Return the front matter for a licence: one of the Hub's ids, or else "other" and a slug."""
    if not licence:
        return {}
    if _HUB_LICENCES.fullmatch(licence):
        return {"license": licence}
    return {"license": "other", "license_name": _slug(licence)}


def _slug(licence: str) -> str:
    return re.sub("[^a-z0-9.]+", "-", licence.lower())


def _digest(text: bytes) -> bytes:
    return hashlib.sha256(text).hexdigest()[:16].encode()
