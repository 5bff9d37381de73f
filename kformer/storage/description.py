"""A model folder's `config.json`: all that is known of a model without its weights or Keras."""

import json
import os
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError, field_serializer, field_validator

from kformer.config import DecodingConfig, ModelConfig, Task, describe
from kformer.storage.migration import FORMAT_VERSION, upgraded_description
from kformer.support.files import EXPORT_RECORD, StrPath, current, replace_together
from kformer.support.languages import UNKNOWN_LANGUAGES, Languages, parse_language
from kformer.support.messages import KformerError

CONFIG = "config.json"
TOKENIZER = "tokenizer.model"
WEIGHTS = "model.weights.h5"
FILES = (TOKENIZER, WEIGHTS, CONFIG)
TFLITE = "model.tflite"  # in a LiteRT export, whose record stands in for `config.json`


class Origin(BaseModel, frozen=True):
    """The checkpoint that a model was imported from.

    Its licence also applies to what is fine-tuned from it.
    """

    source: str
    revision: str | None = None
    license: str | None = None
    fine_tuned: bool = False


class Metadata(BaseModel, frozen=True):
    """What a model passes on to a model that is trained from it."""

    task: Task = "translation"
    languages: Languages = UNKNOWN_LANGUAGES
    decoding: DecodingConfig = DecodingConfig()
    origin: Origin | None = None

    def fine_tuned(self, **changes: Any) -> "Metadata":
        """Return the metadata of a model that was trained from this one, with these changes."""
        origin = self.origin
        if origin:
            origin = origin.model_copy(update={"fine_tuned": True})
        return self.model_copy(update={"origin": origin, **changes})

    @field_validator("languages", mode="before")
    @classmethod
    def _read_languages(cls, given: Any) -> Any:
        """Return the languages as tags. Users edit this field, so `German` and `de_AT` will do."""
        if given is None:
            return []
        if isinstance(given, str):
            given = given.split(",")
        if isinstance(given, list):
            return [parse_language(name, "it") if name else name for name in given]
        return given

    @field_serializer("languages")
    def _write_languages(self, languages: Languages) -> list[str | None] | None:
        return list(languages) if any(languages) else None


class Description(Metadata, frozen=True):
    """All the fields of `config.json`."""

    format_version: int = FORMAT_VERSION
    model: ModelConfig
    tokenizer_sha256: str

    @property
    def content(self) -> bytes:
        """The bytes of the file."""
        return f"{self.model_dump_json(indent=2)}\n".encode()

    @property
    def metadata(self) -> Metadata:
        """The fields that a model passes on."""
        return Metadata(**{name: getattr(self, name) for name in Metadata.model_fields})


def read_description(folder: StrPath) -> Description:
    """Read a folder's `config.json`, and bring that of an earlier release up to date."""
    folder = Path(folder)
    name = EXPORT_RECORD if is_litert(folder) else CONFIG
    path = folder / name
    content = read_file(folder, name)
    try:
        fields = json.loads(content)
        version = fields["format_version"]
        if version < FORMAT_VERSION:
            fields = upgraded_description(fields, read_file(folder, TOKENIZER))
    except KformerError:
        raise
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        raise KformerError(
            f"{path} is damaged or is not kformer's; give a folder that kformer saved, "
            "or convert a Hugging Face model with `kformer import`."
        ) from None
    if version > FORMAT_VERSION:
        raise KformerError(
            f"{path} has format_version {version}, and this kformer reads up to "
            f"{FORMAT_VERSION}; upgrade kformer."
        )
    try:
        return Description.model_validate(fields)
    except ValidationError as error:
        raise KformerError(
            f"{path} has a bad {describe(error).rstrip('.')}; put the original file back."
        ) from None


def is_litert(folder: StrPath) -> bool:
    """Return whether a folder is a version of a LiteRT export, even one that has lost a file."""
    if os.path.exists(Path(folder, CONFIG)):  # noqa: PTH110 - `Path.exists` can raise
        return False
    if os.path.exists(Path(folder, TFLITE)):  # noqa: PTH110
        return True
    try:
        return json.loads(Path(folder, EXPORT_RECORD).read_bytes())["format"] == "litert"
    except (OSError, ValueError, KeyError, TypeError):
        return False


def update_description(folder: Path, **changes: Any) -> None:
    """Give a folder's `config.json` these values, such as `languages`, if it does not have them."""
    description = read_description(folder)
    changed = description.model_copy(update=changes)
    if changed != description:
        replace_together(folder, {CONFIG: changed.content})


def read_file(folder: Path, name: str) -> bytes:
    """Return the content of one of a model's files, or refuse a folder that lacks it."""
    try:
        return current(folder, name).read_bytes()
    except OSError as error:
        raise KformerError(
            f"{folder} is not a model folder ({name}: {error.strerror}); {_way_out(folder)}."
        ) from None


def _way_out(folder: Path) -> str:
    """Return what to give in place of a folder that lacks a file of a model's."""
    if is_litert(folder):
        return "copy the whole of this LiteRT export again"
    if folder.name == TFLITE:
        return f"give the folder that holds it, {folder.parent}"
    files = folder.glob(f"*/{TFLITE}") if os.path.isdir(folder) else []  # noqa: PTH112
    versions = [path.parent for path in files if path.parent.name.isdecimal()]
    if versions:
        newest = max(versions, key=lambda path: int(path.name))
        return f"give one of its versions, such as {newest}"
    return "give the --out of a training run or of `kformer import`"


def holds_model(folder: Path) -> bool:
    """Return whether kformer has written a model here.

    Another program's files under the same names are refused.
    """
    paths = [current(folder, name) for name in FILES]
    present = [path for path in paths if path.exists()]
    if not present:
        return False
    config = current(folder, CONFIG)
    is_kformers = config.is_file() and b'"tokenizer_sha256"' in config.read_bytes()
    if not is_kformers:
        raise KformerError(
            f"This would overwrite {present[-1]}, which is not kformer's; choose another folder."
        )
    return True
