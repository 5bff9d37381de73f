"""The file in which an export says what it was made from."""

import hashlib
import json
from datetime import UTC, datetime
from pathlib import Path

from kformer import __version__, model_folder
from kformer.description import WEIGHTS
from kformer.files import EXPORT_RECORD, current
from kformer.text.glossary import Glossary


def write_record(
    version: Path, folder: Path, stored: model_folder.Stored, glossary: Glossary | None, int8: bool
) -> None:
    """Of a local folder only the name is kept, since an export is often shared."""
    with current(folder, WEIGHTS).open("rb") as weights:
        digest = hashlib.file_digest(weights, "sha256").hexdigest()
    metadata = stored.metadata.model_dump()
    if (origin := metadata["origin"]) and not origin["revision"]:  # it did not come from the Hub
        origin["source"] = Path(origin["source"]).name
    record = {
        "kformer_version": __version__,
        "exported_at": datetime.now(UTC).isoformat(timespec="seconds"),
        "model_folder": folder.resolve().name,
        "weights_sha256": digest,
        **metadata,
        "model": stored.model.config.model_dump(),
        "glossary_terms": len(glossary or ()),
        "int8": int8,
    }
    (version / EXPORT_RECORD).parent.mkdir(exist_ok=True)
    (version / EXPORT_RECORD).write_text(json.dumps(record, indent=2) + "\n")
