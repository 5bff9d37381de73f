"""A checkpoint's files, in a local folder or on the Hugging Face Hub.

Only this module uses the network.
"""

import contextlib
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar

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
    """The folder or the Hub repository that a checkpoint comes from.

    Files are downloaded only when they are asked for, all from one commit, into the Hub's usual
    cache.
    """

    def __init__(self, name: str | os.PathLike[str], revision: str | None) -> None:
        self.name = os.fspath(name)
        self._revision = revision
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
        if snapshot.parent.name == "snapshots":  # the cache keeps files in `snapshots/<commit>`
            self._commit = snapshot.name

    def find(self, file: str) -> Path | None:
        """Return the local path of a file, downloaded if need be, or `None` if there is none."""
        if self._folder:
            path = self._folder / file
            return path if path.is_file() else None
        try:
            with _without_retry_messages():
                return self._download(file)
        except Exception as error:
            self._raise_unless_missing(error, file)
            return None

    def path(self, file: str) -> Path:
        """Return the local path of a file that the checkpoint must have."""
        path = self.find(file)
        if not path:
            raise self.lacking(f"no {file}")
        return path

    def lacking(self, files: str) -> KformerError:
        """Return the error for missing files. `files` follows "has", as in "no vocab.json"."""
        if self._is_offline:
            return KformerError(
                f"The Hugging Face Hub cannot be reached, and the cache of {self.name} has "
                f"{files}; check the network, or give a local folder."
            )
        return KformerError(
            f"{self.name} has {files}; give a whole checkpoint, with its tokenizer."
        )

    def read(self, file: str, kind: type[_T], optional: bool = False) -> _T:
        """Return a JSON file as a `kind`. An `optional` one that is missing counts as empty."""
        path = self.find(file) if optional else self.path(file)
        try:
            content = json.loads(path.read_bytes()) if path else {}
            return TypeAdapter(kind).validate_python(content)
        except ValidationError as error:
            raise KformerError(
                f"Cannot import {self.name}, as its {file} has {describe(error)}."
            ) from None
        except (ValueError, RecursionError):
            raise KformerError(f"{path} is not valid JSON; download or copy it again.") from None

    def origin(self, known_licence: str | None) -> Origin:
        """Return where the files are from, with their card's licences added to the known one."""
        card = self.find(CARD)
        declared = read_licences(card) if card else []
        licence = join_licences(known_licence, declared)
        return Origin(source=self.name, revision=self._commit, license=licence)

    def _download(self, file: str) -> Path | None:
        """Return the path of a file in the Hub's cache, once it is there."""
        if self._is_known_to_be_missing(file):
            return None
        path = huggingface_hub.hf_hub_download(
            self.name,
            file,
            revision=self._commit or self._revision,
            local_files_only=self._is_offline,
        )
        return Path(path)

    def _is_known_to_be_missing(self, file: str) -> bool:
        """Return whether the cache has noted that the commit lacks a file. It needs no network."""
        if not self._commit:
            return False
        # The answer is a path, `None` for a file that was never asked for, or else that note.
        cached = huggingface_hub.try_to_load_from_cache(self.name, file, revision=self._commit)
        return cached is not None and not isinstance(cached, str)

    def _raise_unless_missing(self, error: Exception, file: str) -> None:
        """Raise an error of the Hub's client as a sentence, unless the file is merely missing.

        With no network, the cache is taken for the repository from then on.
        """
        unknown = (
            f"{self.name} is neither a folder nor a model that the Hugging Face Hub lets you read"
        )
        if isinstance(error, errors.HFValidationError):
            raise KformerError(
                f"{unknown}; give a folder, or an id such as google-t5/t5-small."
            ) from None
        if isinstance(error, errors.RevisionNotFoundError):
            raise KformerError(
                f"{self.name} has no revision {self._revision}; give a branch, tag or commit."
            ) from None

        is_not_cached = isinstance(error, errors.LocalEntryNotFoundError)
        if isinstance(error, errors.EntryNotFoundError) and not is_not_cached:
            return
        response = _http_response(error)
        if getattr(response, "status_code", None) in (401, 403, 404):
            raise KformerError(
                f"{unknown}; check the name, and set HF_TOKEN if the model is private."
            ) from None
        if is_not_cached and (response is None or self._is_offline):
            self._is_offline = True
            return

        if isinstance(error, OSError) and error.errno and error.filename:
            raise KformerError(
                f"Cannot write the download to {error.filename}: {error.strerror}; "
                "set HF_HOME to another folder."
            ) from None
        raise KformerError(
            f"Cannot download {file} of {self.name} from the Hugging Face Hub; "
            "check the network, or give a local folder."
        ) from error


def _http_response(error: Exception) -> Any:
    """Return the Hub's answer that an error or its cause carries, or `None` if there was none."""
    of_cause = getattr(error.__cause__, "response", None)
    return getattr(error, "response", of_cause)


@contextlib.contextmanager
def _without_retry_messages() -> Iterator[None]:
    """Silence the Hub's client, which with no network prints a dozen lines before its error.

    Progress bars still show.
    """
    level = logging.get_verbosity()
    logging.set_verbosity_error()
    try:
        yield
    finally:
        logging.set_verbosity(level)
