"""Made pairs on disk, in `checkpoints/made-<kind>/`, so that they are made only once."""

import hashlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel, ValidationError

from kformer.support.files import discard, publish, staging
from kformer.text.cleaning import Pair
from kformer.training.made.requests import Kind
from kformer.training.run.checkpoints import CHECKPOINTS, Made, sha256_of

_PAIRS = "pairs.tsv"
_RECORD = "record.json"


class Provenance(BaseModel, frozen=True):
    """What some pairs were made from. A request with the same would make them again."""

    text_sha256: str
    weights_sha256: str
    conditions_sha256: str  # of the validation pairs, the limits and the settings for the search
    model_name: str
    license: str | None  # the model's, which passes to what is trained on them


class _Record(BaseModel, frozen=True):
    provenance: Provenance
    count: int
    pairs_sha256: str


class MadePairs(NamedTuple):
    """The stored pairs of one kind. Each iteration over `pairs()` reads them anew."""

    folder: Path
    provenance: Provenance
    total: int
    fingerprint: str

    @property
    def summary(self) -> Made:
        """What a run's state, and so its model's card, keeps of these pairs."""
        provenance = self.provenance
        return Made(pairs=self.total, model=provenance.model_name, license=provenance.license)

    def pairs(self) -> Iterator[Pair]:
        """Yield each pair."""
        with (self.folder / _PAIRS).open("rb") as file:
            for line in file:
                source, target = line[:-1].decode().split("\t")
                yield source, target


def folder_of(run: Path, kind: Kind) -> Path:
    """Return where a run keeps its pairs of one kind."""
    return run / CHECKPOINTS / f"made-{kind}"


def write(run: Path, kind: Kind, provenance: Provenance, pairs: Iterable[Pair]) -> None:
    """Store pairs as they come. They replace any earlier ones once all are there."""
    digest = hashlib.sha256()
    count = 0
    with staging(run) as stage:
        new = stage / "new"
        new.mkdir()
        with (new / _PAIRS).open("wb") as file:
            for source, target in pairs:
                line = f"{source}\t{target}\n".encode()
                file.write(line)
                digest.update(line)
                count += 1
        record = _Record(provenance=provenance, count=count, pairs_sha256=digest.hexdigest())
        (new / _RECORD).write_text(record.model_dump_json(indent=2) + "\n", encoding="utf-8")
        folder = folder_of(run, kind)
        folder.parent.mkdir(exist_ok=True)
        discard(folder)
        publish(new, folder)


def read(run: Path, kind: Kind) -> MadePairs | None:
    """Return a run's pairs of one kind, unless they are missing or damaged."""
    folder = folder_of(run, kind)
    try:
        record = _Record.model_validate_json((folder / _RECORD).read_bytes())
        if sha256_of(folder / _PAIRS) != record.pairs_sha256:
            return None
    except (OSError, ValidationError):
        return None
    return MadePairs(folder, record.provenance, record.count, record.pairs_sha256)
