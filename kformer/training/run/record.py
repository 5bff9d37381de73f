"""The record of which weights a run's folder holds, and how they validated."""

import hashlib
from pathlib import Path

from pydantic import BaseModel, ValidationError

from kformer.storage import model_folder
from kformer.storage.description import WEIGHTS
from kformer.support.files import explaining_write_errors, replace_together
from kformer.training.run.checkpoints import Validation, sha256_of

RECORD = "kformer-best.json"


class Record(BaseModel, frozen=True):
    """The one account of a run's best model so far, as `kformer-best.json` stores it."""

    title: str  # such as "step 400"
    validation: Validation | None  # None before the first, while the folder has the latest weights
    weights_sha256: str

    def is_beaten_by(self, other: Validation) -> bool:
        """Return whether a model with the `other` scores should replace this one."""
        return self.validation is None or other.rank > self.validation.rank


def write_with_record(
    run: Path, stored: model_folder.Stored, title: str, validation: Validation | None
) -> Record:
    """Replace the folder's model and its record in one step, so that no kill can part them."""
    files = model_folder.files_of(stored)
    checksum = hashlib.sha256(files[WEIGHTS]).hexdigest()
    record = Record(title=title, validation=validation, weights_sha256=checksum)
    replace_together(run, files | {RECORD: record.model_dump_json(indent=2).encode()})
    return record


def write_record(run: Path, title: str, validation: Validation) -> Record:
    """Write a record for the model that the folder already holds."""
    record = Record(title=title, validation=validation, weights_sha256=sha256_of(run / WEIGHTS))
    replace_together(run, {RECORD: record.model_dump_json(indent=2).encode()})
    return record


def drop_record(run: Path) -> None:
    """Delete the record, before a change that makes its scores untrue."""
    with explaining_write_errors(run):
        (run / RECORD).unlink(missing_ok=True)


def read_record(run: Path) -> Record | None:
    """Return the folder's record, unless it is missing, damaged or about other weights."""
    try:
        record = Record.model_validate_json((run / RECORD).read_bytes())
        return record if record.weights_sha256 == sha256_of(run / WEIGHTS) else None
    except (OSError, ValidationError):
        return None
