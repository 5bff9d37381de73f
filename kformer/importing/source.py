"""A checkpoint's files, in a local folder or on the Hugging Face Hub. Only this file uses the network."""

import contextlib
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import TypeVar

import huggingface_hub
from huggingface_hub import errors
from huggingface_hub.utils import logging
from pydantic import BaseModel, TypeAdapter, ValidationError

from kformer.config import describe
from kformer.storage.card import CARD, join_licences, read_licences
from kformer.storage.description import Origin
from kformer.support.messages import KformerError

_T = TypeVar("_T", bound=BaseModel | dict)


class Source:
    """Files are downloaded only when they are asked for, all from one commit, into the Hub's usual cache."""

    def __init__(self, name: str | os.PathLike[str], revision: str | None) -> None:
        self.name, self._revision = os.fspath(name), revision
        self._folder = Path(name) if os.path.isdir(name) else None  # noqa: PTH112 (`Path.is_dir` raises on a long name)
        if self._folder and revision:
            raise KformerError(
                f"{self.name} is a local folder, which has no revisions; leave out --revision."
            )
        if not self._folder and os.path.exists(name):  # noqa: PTH110
            raise KformerError(
                f"{self.name} is a file; give the folder that holds it and config.json."
            )
        self._commit: str | None = None
        self._is_offline = False
        snapshot = self.path("config.json").parent
        self._commit = (
            snapshot.name if snapshot.parent.name == "snapshots" else None
        )  # as the cache names a commit

    def find(self, file: str) -> Path | None:
        if self._folder:
            return path if (path := self._folder / file).is_file() else None
        with self._explaining_hub_errors(file), _without_retry_messages():
            cached = (
                huggingface_hub.try_to_load_from_cache(self.name, file, revision=self._commit)
                if self._commit
                else None
            )
            if cached is not None and not isinstance(
                cached, str
            ):  # known to be missing, even with no network
                return None
            revision = self._commit or self._revision
            return Path(
                huggingface_hub.hf_hub_download(
                    self.name, file, revision=revision, local_files_only=self._is_offline
                )
            )
        return None

    def path(self, file: str) -> Path:
        if path := self.find(file):
            return path
        raise self.lacking(f"no {file}")

    def lacking(self, files: str) -> KformerError:
        if self._is_offline:
            return KformerError(
                f"The Hugging Face Hub cannot be reached, and the cache of {self.name} has {files}; check the network, "
                "or give a local folder."
            )
        return KformerError(
            f"{self.name} has {files}; give a whole checkpoint, with its tokenizer."
        )

    def read(self, file: str, kind: type[_T], optional: bool = False) -> _T:
        """A JSON file, checked against `kind`. An `optional` one that is missing counts as empty."""
        path = self.find(file) if optional else self.path(file)
        try:
            return TypeAdapter(kind).validate_python(json.loads(path.read_bytes()) if path else {})
        except ValidationError as error:
            raise KformerError(
                f"Cannot import {self.name}, as its {file} has {describe(error)}."
            ) from None
        except (ValueError, RecursionError):
            raise KformerError(f"{path} is not valid JSON; download or copy it again.") from None

    def origin(self, known_licence: str | None) -> Origin:
        """Return where the files are from, with the licences on their card added to the one that is known to apply."""
        card = self.find(CARD)
        declared = read_licences(card) if card else []
        return Origin(
            source=self.name, revision=self._commit, license=join_licences(known_licence, declared)
        )

    @contextlib.contextmanager
    def _explaining_hub_errors(self, file: str) -> Iterator[None]:
        """A file that the repository lacks is no error. With no network, the cache is taken for the repository."""
        unknown = (
            f"{self.name} is neither a folder nor a model that the Hugging Face Hub lets you read"
        )
        try:
            yield
        except errors.HFValidationError:
            raise KformerError(
                f"{unknown}; give a folder, or an id such as google-t5/t5-small."
            ) from None
        except errors.RevisionNotFoundError:
            raise KformerError(
                f"{self.name} has no revision {self._revision}; give a branch, tag or commit."
            ) from None
        except Exception as error:
            if isinstance(error, errors.EntryNotFoundError) and not isinstance(
                error, errors.LocalEntryNotFoundError
            ):
                return
            response = getattr(error, "response", getattr(error.__cause__, "response", None))
            if getattr(response, "status_code", None) in (401, 403, 404):
                raise KformerError(
                    f"{unknown}; check the name, and set HF_TOKEN if the model is private."
                ) from None
            if isinstance(error, errors.LocalEntryNotFoundError) and (
                response is None or self._is_offline
            ):
                self._is_offline = True
                return
            if isinstance(error, OSError) and error.errno and error.filename:
                raise KformerError(
                    f"Cannot write the download to {error.filename}: {error.strerror}; set HF_HOME to another folder."
                ) from None
            raise KformerError(
                f"Cannot download {file} of {self.name} from the Hugging Face Hub; check the network, or give a "
                "local folder."
            ) from error


@contextlib.contextmanager
def _without_retry_messages() -> Iterator[None]:
    """With no network, the Hub's client would print a dozen lines before the error. Progress bars still show."""
    level = logging.get_verbosity()
    logging.set_verbosity_error()
    try:
        yield
    finally:
        logging.set_verbosity(level)
