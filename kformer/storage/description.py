"""A model folder's `config.json`: all that is known of a model without its weights, and so without Keras."""

import json
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError, field_serializer, field_validator

from kformer.config import DecodingConfig, ModelConfig, describe
from kformer.storage.migration import FORMAT_VERSION, upgraded_description
from kformer.support.files import StrPath, current, replace_together
from kformer.support.languages import UNKNOWN_LANGUAGES, Languages, parse_language
from kformer.support.messages import KformerError

CONFIG, TOKENIZER, WEIGHTS = "config.json", "tokenizer.model", "model.weights.h5"
FILES = (TOKENIZER, WEIGHTS, CONFIG)


class Origin(BaseModel, frozen=True):
    """The checkpoint that a model was imported from. Its licence also applies to what is fine-tuned from it."""

    source: str
    revision: str | None = None
    license: str | None = None
    fine_tuned: bool = False


class Metadata(BaseModel, frozen=True):
    """What a model passes on to a model that is trained from it."""

    languages: Languages = UNKNOWN_LANGUAGES
    decoding: DecodingConfig = DecodingConfig()
    origin: Origin | None = None

    def fine_tuned(self, **changes: Any) -> "Metadata":
        origin = self.origin and self.origin.model_copy(update={"fine_tuned": True})
        return self.model_copy(update={"origin": origin, **changes})

    @field_validator("languages", mode="before")
    @classmethod
    def _read_languages(cls, given: Any) -> Any:
        """Users edit this, so `German` and `de_AT` are understood."""
        given = given.split(",") if isinstance(given, str) else given
        if given is None or isinstance(given, list):
            return [name and parse_language(name, "it") for name in given or ()]
        return given

    @field_serializer("languages")
    def _write_languages(self, languages: Languages) -> list[str | None] | None:
        return list(languages) if any(languages) else None


class Description(Metadata, frozen=True):
    format_version: int = FORMAT_VERSION
    model: ModelConfig
    tokenizer_sha256: str

    @property
    def content(self) -> bytes:
        return f"{self.model_dump_json(indent=2)}\n".encode()

    @property
    def metadata(self) -> Metadata:
        return Metadata(languages=self.languages, decoding=self.decoding, origin=self.origin)


def read_description(folder: StrPath) -> Description:
    path, content = Path(folder) / CONFIG, read_file(Path(folder), CONFIG)
    try:
        fields = json.loads(content)
        if (version := fields["format_version"]) < FORMAT_VERSION:
            fields = upgraded_description(fields, read_file(Path(folder), TOKENIZER))
    except KformerError:
        raise
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        raise KformerError(
            f"{path} is damaged or is not kformer's; give a folder that kformer saved, or convert a Hugging Face "
            "model with `kformer import`."
        ) from None
    if version > FORMAT_VERSION:
        raise KformerError(
            f"{path} has format_version {version}, and this kformer reads up to {FORMAT_VERSION}; upgrade kformer."
        )
    try:
        return Description.model_validate(fields)
    except ValidationError as error:
        raise KformerError(
            f"{path} has a bad {describe(error).rstrip('.')}; put the original file back."
        ) from None


def update_description(folder: Path, **changes: Any) -> None:
    """Give a folder's `config.json` these values, such as `languages`, if it does not have them."""
    description = read_description(folder)
    changed = description.model_copy(update=changes)
    if changed != description:
        replace_together(folder, {CONFIG: changed.content})


def read_file(folder: Path, name: str) -> bytes:
    try:
        return current(folder, name).read_bytes()
    except OSError as error:
        raise KformerError(
            f"{folder} is not a model folder ({name}: {error.strerror}); give the --out of a training run "
            "or of `kformer import`."
        ) from None


def holds_model(folder: Path) -> bool:
    """Whether kformer has written a model here. Refuses another program's files under the same names."""
    present = [path for name in FILES if (path := current(folder, name)).exists()]
    config = current(folder, CONFIG)
    if present and not (config.is_file() and b'"tokenizer_sha256"' in config.read_bytes()):
        raise KformerError(
            f"This would overwrite {present[-1]}, which is not kformer's; choose another folder."
        )
    return bool(present)
