"""`kformer.import_model`: plan from the checkpoint's small files, then copy its weights into a `Transformer`."""

import contextlib
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import keras
import numpy as np

from kformer.backend.configured import seeded
from kformer.backend.devices import grow_gpu_memory
from kformer.importing import m2m, marian, t5
from kformer.importing.family import Plan
from kformer.importing.source import Source
from kformer.importing.tensors import Tensors, read_tensors
from kformer.model import Transformer
from kformer.storage import model_folder
from kformer.storage.card import CARD, replace_card, write_card
from kformer.storage.description import (
    CONFIG,
    FILES,
    Metadata,
    Origin,
    holds_model,
    read_description,
)
from kformer.support import progress
from kformer.support.files import StrPath, explaining_write_errors
from kformer.support.languages import Languages, parse_language, parse_languages
from kformer.support.messages import KformerError, say, warn
from kformer.translator import Translator, translator_of

_FAMILIES = {"marian": marian.plan, "t5": t5.plan, "m2m_100": m2m.plan}
_OUTPUT, _OUTPUT_BIAS = "lm_head.weight", "final_logits_bias"
_IN_A_BLOCK = re.compile(
    r"\.\d+\.(?!.*relative_attention_bias)"
)  # old T5 files have one such table that is unused
_NON_COMMERCIAL = re.compile(r"\bnc\b|non.?commercial", re.IGNORECASE)


class _MismatchError(Exception):
    """The tensors are not those of the checkpoint's own config."""


def import_model(
    source: StrPath,
    out: StrPath,
    *,
    languages: str | Sequence[str] | None = None,
    to: str | None = None,
    revision: str | None = None,
) -> Translator:
    """Write a Marian (OPUS-MT), T5, M2M-100 or NLLB checkpoint, or a shared model, to `out` as a model folder.

    Args:
        source: a Hugging Face Hub id, such as `google-t5/t5-small`, or a local folder.
        languages: the source and the target, such as `"en,de"`, for a model whose files do not name both.
        to: the target language, as a code or an English name, for a model that has several.
        revision: a branch, tag or commit on the Hub.
    """
    if languages is not None and to is not None:
        raise KformerError("--languages and --to each name the target; give only one.")
    given = parse_languages(languages)
    as_typed = Languages(
        *(languages.split(",") if isinstance(languages, str) else languages or (None, to))
    )
    with explaining_write_errors(out):
        _refuse_to_overwrite(Path(out))
    files = Source(source, revision)
    if "tokenizer_sha256" in (fields := files.read("config.json", dict[str, Any])):
        return _copy_shared(files, Path(out), given, to)
    family = fields.get("model_type")
    if not isinstance(family, str) or family not in _FAMILIES:
        found = f"is a {family!r} model" if family else "has no model_type in its config.json"
        raise KformerError(
            f"{files.name} {found}, and kformer imports only Marian (OPUS-MT), T5, M2M-100 and NLLB; choose one."
        )
    plan = _FAMILIES[family](files, as_typed)
    if max(plan.rows) >= plan.vocab_size:
        raise KformerError(
            f"The tokenizer of {files.name} has more ids than its model; give one checkpoint's files."
        )
    origin = files.origin(plan.license)
    _warn_of_licence(origin, files.name)
    metadata = Metadata(
        languages=_languages(plan, given, to, files.name), decoding=plan.decoding, origin=origin
    )
    tensors = read_tensors(files)  # a download has the Hub's own progress bar
    try:
        with progress.bar("Converting"):
            model = _build(plan, tensors)
    except _MismatchError as error:
        raise KformerError(
            f"The weights of {files.name} {error}; give the files of one whole checkpoint."
        ) from None

    del tensors
    stored = model_folder.Stored(model, plan.tokenizer, metadata)
    with _removed_if_left_empty(Path(out)):
        model_folder.write(stored, Path(out))
        _warn_if_kept(write_card(Path(out), metadata), Path(out))
    say(
        f"{out} holds {files.name}: {model.count_params():,} parameters, licence {origin.license or 'not stated'}"
    )
    advice = (
        ""
        if metadata.languages.pair
        else "; --languages names them, so that files can be checked against them"
    )
    say(f"it translates {metadata.languages}{advice}")
    if prefix := plan.tokenizer.decode(plan.tokenizer.prefix):
        say(f"each sentence will get the prefix {prefix!r}")
    if start := plan.tokenizer.decode(plan.tokenizer.start):
        say(f"each translation will start from {start!r}")
    return translator_of(stored, out)


def _copy_shared(files: Source, out: Path, given: Languages, to: str | None) -> Translator:
    """A model folder that someone has published. It is opened first, so that a damaged one leaves nothing behind."""
    paths = {name: files.path(name) for name in FILES}
    stored = model_folder.read(paths[CONFIG].parent)
    wanted = Languages(None, parse_language(to, "--to")) if to else given
    languages = _checked(stored.metadata.languages, wanted, files.name)
    own = stored.metadata.origin
    origin = files.origin(own.license if own else None)
    changes = {
        "languages": languages,
        "origin": origin if origin.revision else own,
    }  # a local copy is the same model
    stored = stored._replace(metadata=stored.metadata.model_copy(update=changes))
    _warn_of_licence(origin, files.name)
    with _removed_if_left_empty(out):
        model_folder.write(stored, out)
        card = files.find(CARD)
        _warn_if_kept(
            replace_card(out, card.read_bytes()) if card else write_card(out, stored.metadata), out
        )
    say(
        f"{out} holds {files.name}, which translates {languages}; licence {origin.license or 'not stated'}"
    )
    return translator_of(stored, out)


def _warn_of_licence(origin: Origin, name: str) -> None:
    if _NON_COMMERCIAL.search(origin.license or ""):
        warn(
            f"{name} is for non-commercial use only ({origin.license}), and so is what you fine-tune from it"
        )


def _warn_if_kept(is_written: bool, out: Path) -> None:
    if not is_written:
        warn(f"{out / CARD} has been edited, so it stays; check that it describes this model")


def _languages(plan: Plan, given: Languages, to: str | None, name: str) -> Languages:
    """The checkpoint's own, and the user's where it has none. If `to` chose a prefix, that has been checked."""
    if to and not plan.tokenizer.prefix:
        given = Languages(None, parse_language(to, "--to"))
    return _checked(plan.languages, given, name)


def _checked(own: Languages, given: Languages, name: str) -> Languages:
    if not given.suit(own):
        raise KformerError(
            f"{name} translates {own}, not {given.filled_from(own)}; choose another model, or "
            "import it as it is and fine-tune it with --languages."
        )
    return own.filled_from(given)


def _refuse_to_overwrite(out: Path) -> None:
    """An earlier import may be replaced, as it can be made again. A run that holds one as its best model may not."""
    if out.exists() and not out.is_dir():
        raise KformerError(f"{out} is a file; give --out a folder.")
    if holds_model(out):
        with contextlib.suppress(KformerError):
            origin = read_description(out).origin
            if origin and not origin.fine_tuned and not (out / "checkpoints").exists():
                return
        raise KformerError(
            f"{out} already holds a model, which the import would overwrite; choose another --out."
        )


@contextlib.contextmanager
def _removed_if_left_empty(folder: Path) -> Iterator[None]:
    existed = folder.exists()
    try:
        yield
    finally:
        if not existed:
            with contextlib.suppress(OSError):
                folder.rmdir()


def _build(plan: Plan, tensors: Tensors) -> Transformer:
    embedding = next((name for name in plan.embeddings if name in tensors), None)
    if not embedding and _OUTPUT in tensors:
        warn(
            f"the embedding is stored only as {_OUTPUT}, which is wrong in some published files; try a sentence"
        )
    table = _tensor(tensors, embedding or _OUTPUT)
    output, config = tensors.get(_OUTPUT, table), plan.config
    config = config.model_copy(update={"tie": "all"}) if np.array_equal(output, table) else config
    widest = max(config.vocab_size, config.d_ff, config.heads * config.head_sizes[0])
    if (
        widest * config.d_model > max(tensor.size for tensor in tensors.values()) * 2
    ):  # it would take long to build
        raise _MismatchError("are smaller than its config.json and its vocabulary say")

    layers = {name for names in plan.names.values() for name in names}
    if extra := [
        name
        for name in tensors
        if _IN_A_BLOCK.search(name) and name.rpartition(".")[0] not in layers
    ]:
        raise _MismatchError(f"hold {min(extra)}, for which its config.json has no place")

    grow_gpu_memory()
    with seeded(
        0
    ):  # these seeds' weights are replaced, so they need not come from the caller's `random`
        model = Transformer(config, dtype="float32")
    bias = tensors.get(_OUTPUT_BIAS, np.zeros(len(table))).ravel()
    by_id = {"embedding/table": table, "embedding/output_table": output, "embedding/bias": bias}
    for weight in model.weights:
        path = weight.path
        _assign(
            weight,
            _in_our_order(by_id[path], plan) if path in by_id else _of_layer(path, plan, tensors),
        )
    return model


def _in_our_order(table: np.ndarray, plan: Plan) -> np.ndarray:
    if not table.ndim or min(plan.rows) < 0 or max(plan.rows) >= len(table):
        raise _MismatchError("lack some ids of its vocabulary")
    return table[plan.rows]


def _of_layer(path: str, plan: Plan, tensors: Tensors) -> np.ndarray:
    """torch stores a kernel as `[outputs, inputs]`, and calls a norm's gain its weight."""
    layer, _, kind = path.rpartition("/")
    parts = [
        _tensor(tensors, f"{name}.{'bias' if kind in ('bias', 'beta') else 'weight'}")
        for name in plan.names[layer]
    ]
    if len({part.shape for part in parts}) > 1:
        raise _MismatchError(f"have halves of different shapes for {path}")
    joined = np.concatenate(parts) if len(parts) > 1 else parts[0]
    return joined.T if kind == "kernel" else joined


def _tensor(tensors: Tensors, name: str) -> np.ndarray:
    if name not in tensors:
        raise _MismatchError(f"lack {name}")
    return tensors[name]


def _assign(weight: keras.Variable, value: np.ndarray) -> None:
    if value.shape != tuple(weight.shape):
        raise _MismatchError(
            f"give {weight.path} the shape {value.shape}, where its config.json says {weight.shape}"
        )
    if not np.isfinite(value := np.ascontiguousarray(value, np.float32)).all():
        raise _MismatchError(f"hold NaN or infinity for {weight.path}")
    weight.assign(value)
