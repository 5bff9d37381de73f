"""A version of a LiteRT export on disk. Reading one needs neither TensorFlow nor Keras.

It holds `model.tflite`, `tokenizer.model`, the export's record, and any `glossary.json`.
"""

import hashlib
import json
from pathlib import Path
from typing import NamedTuple

from kformer.config import DecodingConfig
from kformer.engine.on_litert import BUILT_IN, LiteRTEngine
from kformer.protection.glossary import Glossary
from kformer.storage.description import TFLITE, TOKENIZER, Metadata, read_description
from kformer.support.files import EXPORT_RECORD
from kformer.support.messages import KformerError
from kformer.text.imported import open_tokenizer
from kformer.text.tokenizer import Tokenizer

GLOSSARY = "glossary.json"


class Export(NamedTuple):
    """What a version holds."""

    engine: LiteRTEngine
    tokenizer: Tokenizer
    metadata: Metadata
    glossary: Glossary | None


def write(folder: Path, tflite: bytes, tokenizer: Tokenizer, glossary: Glossary | None) -> None:
    """Write all of a version's files but its record."""
    folder.mkdir()
    (folder / TFLITE).write_bytes(tflite)
    (folder / TOKENIZER).write_bytes(tokenizer.proto)
    if glossary:
        terms = json.dumps(glossary.terms, ensure_ascii=False, indent=2)
        (folder / GLOSSARY).write_text(terms + "\n", encoding="utf-8")


def checksums(folder: Path) -> dict[str, str]:
    """Return the SHA-256 of each of those files that is there, by its name."""
    found = {}
    for name in (TFLITE, TOKENIZER, GLOSSARY):
        if (folder / name).is_file():
            with (folder / name).open("rb") as file:
                found[name] = hashlib.file_digest(file, "sha256").hexdigest()
    return found


def search_checksum(decoding: DecodingConfig) -> str:
    """Return the SHA-256 of the settings that are built into the file."""
    values = [getattr(decoding, name) for name in BUILT_IN]
    return hashlib.sha256(json.dumps(values).encode()).hexdigest()


def read(folder: Path) -> Export:
    """Open a version, once its files are known to be those that were exported."""
    description = read_description(folder)
    _check_unchanged(folder, description.decoding)
    engine = LiteRTEngine(folder / TFLITE, description.model, description.decoding)
    tokenizer = open_tokenizer((folder / TOKENIZER).read_bytes())
    glossary = None
    if (folder / GLOSSARY).is_file():
        glossary = Glossary(json.loads((folder / GLOSSARY).read_bytes()).items())
    return Export(engine, tokenizer, description.metadata, glossary)


def _check_unchanged(folder: Path, decoding: DecodingConfig) -> None:
    """Refuse a file that has changed. The interpreter would run damaged weights without a word."""
    record = json.loads((folder / EXPORT_RECORD).read_bytes())
    recorded = record.get("files")
    if not isinstance(recorded, dict):
        raise KformerError(f"{folder / EXPORT_RECORD} is damaged; copy the folder again.")
    if record.get("search_sha256") != search_checksum(decoding):
        raise KformerError(
            f"The search's settings in {folder / EXPORT_RECORD} are not those that are built into "
            f"{TFLITE}; change them in the config.json of the model's folder, and export it again."
        )
    try:
        found = checksums(folder)
    except OSError as error:
        raise KformerError(f"Cannot read {error.filename}: {error.strerror}.") from None
    for name in (TFLITE, TOKENIZER, GLOSSARY):
        if found.get(name) != recorded.get(name):
            raise KformerError(
                f"{folder / name} is missing, damaged or not as it was exported; copy the folder "
                "again, or export the model again."
            )
