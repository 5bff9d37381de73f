"""`kformer.export`: a new numbered version in the folder that a server watches."""

import functools
import hashlib
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path

import keras

from kformer import __version__
from kformer.backend.compiling import on_cpu
from kformer.backend.startup import collecting_rarely, load_text_operations, quiet
from kformer.config import ModelConfig
from kformer.engine.fidelity import Unfaithful, check_cache
from kformer.engine.on_litert import check_installed
from kformer.exporting.ctranslate import write_ctranslate2
from kformer.layers.variants.own import own_classes
from kformer.protection.glossary import Glossary, GlossarySource, open_glossary
from kformer.storage import litert_folder, model_folder
from kformer.storage.description import TFLITE, TOKENIZER, WEIGHTS, read_description
from kformer.storage.migration import FORMAT_VERSION
from kformer.support import progress
from kformer.support.files import EXPORT_RECORD, current, explaining_write_errors, publish, staging
from kformer.support.messages import KformerError

_MAIN_FILES = {"savedmodel": "saved_model.pb", "litert": TFLITE, "ctranslate2": "model.bin"}


def export(
    model: str | os.PathLike[str],
    directory: str | os.PathLike[str],
    *,
    format: str = "savedmodel",
    int8: bool = False,
    glossary: GlossarySource | None = None,
) -> Path:
    """Write the model folder `model` to `directory/<next number>`, and return that path.

    `format` is `savedmodel`, `litert` or `ctranslate2`. A SavedModel cannot be `int8`, and
    CTranslate2 cannot hold a `glossary`.

    TF Serving loads a numbered folder as soon as it appears and never loads it again, so the folder
    gets its number only when it is complete, has been reloaded, and translates as Python does. All
    this runs on the CPU.
    """
    if not isinstance(model, str | os.PathLike):
        raise KformerError(
            f"Cannot export a {type(model).__name__}; "
            "give its model folder, such as the run's `out`."
        )
    directory = Path(directory)
    with explaining_write_errors(directory):
        _check_format(directory, format, int8)
    if glossary is not None and format == "ctranslate2":
        raise KformerError(
            "CTranslate2 has a search of its own, with no glossary; export a SavedModel, or "
            "to LiteRT."
        )
    if format == "litert":
        check_installed()
    terms = open_glossary(glossary, read_description(model).languages)
    if format != "ctranslate2" and keras.backend.backend() != "tensorflow":
        return _export_in_child(model, directory, format, int8, terms)
    with on_cpu():
        return _export_here(Path(model), directory, format, int8, terms)


def _export_here(
    model: Path, directory: Path, format: str, int8: bool, terms: Glossary | None
) -> Path:
    """Export in this process: write and check the version out of sight, and then publish it."""
    stored = model_folder.read(model)
    try:
        check_cache(stored.model)
    except Unfaithful as error:
        raise Unfaithful(f"{error} So nothing was exported; {model} keeps the weights.") from None
    with staging(directory) as stage, progress.bar("Exporting") as bar:
        staged = stage / "new"
        record = functools.partial(write_record, staged, model, stored, terms, format, int8)
        if format == "ctranslate2":
            write_ctranslate2(stored, staged, int8)
            record()
        elif format == "litert":
            _write_litert(stored, staged, terms, int8, record, bar)
        else:
            _write_savedmodel(stored, staged, terms, bar)
            record()
        return _publish_as_next(staged, directory)


@quiet()
@collecting_rarely()
def _write_litert(
    stored: model_folder.Stored,
    path: Path,
    glossary: Glossary | None,
    int8: bool,
    record: Callable[[], None],
    bar: progress.Bar,
) -> None:
    """Write a LiteRT export and check it. To be opened for that, it needs its `record`."""
    # These are slow to import, and need TensorFlow.
    from kformer.exporting.litert import convert, verify

    tflite = convert.to_tflite(stored, int8)
    litert_folder.write(path, tflite, stored.tokenizer, glossary)
    record()
    bar.update(3, 4)
    verify.check(stored, path, glossary, int8)


@quiet()
@collecting_rarely()
def _write_savedmodel(
    stored: model_folder.Stored, path: Path, glossary: Glossary | None, bar: progress.Bar
) -> None:
    """Write a SavedModel with its warm-up requests, and check it with the same requests."""
    load_text_operations()
    # These are slow to import, and need TensorFlow.
    from kformer.exporting import savedmodel, verify, warm_up

    requests = verify.sample_requests(stored.tokenizer, glossary)
    savedmodel.write_savedmodel(stored, path, glossary)
    bar.update(1, 2)  # checking takes about as long as writing
    warm_up.write_warm_up(path, requests)
    verify.check(stored, path, requests, glossary)


def _check_format(directory: Path, format: str, int8: bool) -> None:
    """Refuse a format that is unknown, cannot be int8, or is not that of earlier versions."""
    if format not in _MAIN_FILES:
        raise KformerError(f"There is no format {format!r}; choose {' or '.join(_MAIN_FILES)}.")
    if int8 and format == "savedmodel":
        raise KformerError("A SavedModel cannot be int8; add --format litert, or ctranslate2.")
    for other, name in _MAIN_FILES.items():
        if other != format and any(directory.glob(f"[0-9]*/{name}")):
            raise KformerError(
                f"{directory} holds {other} versions, and a server reads one format; "
                "choose another DIR."
            )


def _publish_as_next(staged: Path, directory: Path) -> Path:
    """Give a finished version the directory's next number, and return its new path."""
    while True:
        numbers = [int(path.name) for path in directory.iterdir() if path.name.isdecimal()]
        version = directory / str(max(numbers, default=0) + 1)
        try:
            publish(staged, version)
            return version
        except OSError:
            if not version.exists():  # otherwise another export has just taken the number
                raise


def _export_in_child(
    model: str | os.PathLike[str],
    directory: Path,
    format: str,
    int8: bool,
    glossary: Glossary | None,
) -> Path:
    """Export by running `kformer export` in another process.

    A process has one Keras backend for life, and tracing needs TensorFlow's. The child runs on
    the CPU, since its parent may hold all of the GPU's memory.
    """
    command = [sys.executable, "-P", "-m", "kformer", "export", f"--format={format}"]
    if int8:
        command.append("--int8")
    environment = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    modules = _modules_of_own_parts(read_description(model).model)
    if modules:
        command += [f"--module={module}" for module in modules]
        environment["PYTHONPATH"] = os.pathsep.join(sys.path)
    with tempfile.NamedTemporaryFile("w", suffix=".jsonl") as glossary_file:
        if glossary:
            for term, target in glossary.terms.items():
                glossary_file.write(json.dumps({"source": term, "target": target}) + "\n")
            glossary_file.flush()
            command += ["--glossary", glossary_file.name]
        command += ["--", os.fspath(model), str(directory)]
        with progress.bar("Exporting"):
            child = subprocess.run(command, capture_output=True, text=True, env=environment)
    if child.returncode:
        message = child.stderr.strip().removeprefix("error: ")
        raise KformerError(message or "The export's process was killed.")
    return Path(child.stdout.splitlines()[-1])


def _modules_of_own_parts(config: ModelConfig) -> list[str]:
    """Return the modules in which this program has found the classes that a config names."""
    modules = {kind.__module__ for kind in own_classes(config).values()}
    if "__main__" in modules:
        raise KformerError(
            "This export is written by another process, on TensorFlow, which cannot see the "
            "classes of this script; move them to a module, or run it on the tensorflow backend."
        )
    return sorted(modules)


def write_record(
    version: Path,
    folder: Path,
    stored: model_folder.Stored,
    glossary: Glossary | None,
    format: str,
    int8: bool,
) -> None:
    """Write into `version` the record of what was exported, and when.

    Of a local folder only the name is kept, since an export is often shared.
    """
    with current(folder, WEIGHTS).open("rb") as weights:
        digest = hashlib.file_digest(weights, "sha256").hexdigest()
    metadata = stored.metadata.model_dump()
    origin = metadata["origin"]
    if origin and not origin["revision"]:  # it did not come from the Hub
        origin["source"] = Path(origin["source"]).name
    record = {
        "kformer_version": __version__,
        "exported_at": datetime.now(UTC).isoformat(timespec="seconds"),
        "model_folder": folder.resolve().name,
        "weights_sha256": digest,
        **metadata,
        "model": stored.model.config.model_dump(),
        "glossary_terms": len(glossary or ()),
        "format": format,
        "int8": int8,
    }
    if format == "litert":  # kformer opens it by this record, as it opens a model by its config
        files = litert_folder.checksums(version)
        record["format_version"] = FORMAT_VERSION
        record["tokenizer_sha256"] = files[TOKENIZER]
        record["search_sha256"] = litert_folder.search_checksum(stored.decoding)
        record["files"] = files
    (version / EXPORT_RECORD).parent.mkdir(exist_ok=True)
    (version / EXPORT_RECORD).write_text(json.dumps(record, indent=2) + "\n")
