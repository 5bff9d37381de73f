"""`kformer.import_model`: plan from a checkpoint's small files, copy its weights, and save."""

import contextlib
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from kformer.importing import m2m, marian, t5
from kformer.importing.family import Plan
from kformer.importing.source import Source
from kformer.importing.tensors import read_tensors
from kformer.importing.weights import MismatchError, build_model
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
from kformer.text.imported import ImportedTokenizer
from kformer.translator import Translator, translator_of

_PLANNERS = {"marian": marian.plan, "t5": t5.plan, "m2m_100": m2m.plan}  # by `model_type`
_NON_COMMERCIAL = re.compile(r"\bnc\b|non.?commercial", re.IGNORECASE)


def import_model(
    source: StrPath,
    out: StrPath,
    *,
    languages: str | Sequence[str] | None = None,
    to: str | None = None,
    revision: str | None = None,
) -> Translator:
    """Write a pretrained model to `out` as a model folder, and return its translator.

    The model is a Marian (OPUS-MT), T5, M2M-100 or NLLB checkpoint, or a model folder that someone
    has shared.

    Args:
        source: a Hugging Face Hub id, such as `google-t5/t5-small`, or a local folder.
        out: the folder to write.
        languages: the source and the target, such as `"en,de"`, for a model whose files do not
            name both.
        to: the target language, as a code or an English name, for a model that has several.
        revision: a branch, tag or commit on the Hub.
    """
    if languages is not None and to is not None:
        raise KformerError("--languages and --to each name the target; give only one.")
    given = parse_languages(languages)
    as_typed = _as_typed(languages, to)
    with explaining_write_errors(out):
        _refuse_to_overwrite(Path(out))

    checkpoint = Source(source, revision)
    fields = checkpoint.read("config.json", dict[str, Any])
    if "tokenizer_sha256" in fields:
        return _copy_shared(checkpoint, Path(out), given, to)

    plan = _plan(checkpoint, fields.get("model_type"), as_typed)
    origin = checkpoint.origin(plan.license)
    _warn_of_licence(origin, checkpoint.name)
    if to and not plan.tokenizer.prefix:  # if `to` chose a prefix, it has been checked already
        given = _only_target(to)
    pair = _combine_languages(plan.languages, given, checkpoint.name)
    metadata = Metadata(languages=pair, decoding=plan.decoding, origin=origin)

    model = _convert(checkpoint, plan)
    stored = model_folder.Stored(model, plan.tokenizer, metadata)
    _write_folder(stored, Path(out))
    size = f"{model.count_params():,} parameters"
    say(f"{out} holds {checkpoint.name}: {size}, licence {origin.license or 'not stated'}")
    _say_what_it_translates(metadata.languages, plan.tokenizer)
    return translator_of(stored, out)


def _as_typed(languages: str | Sequence[str] | None, to: str | None) -> Languages:
    """Return the languages as the user spelt them, which may be the checkpoint's own codes."""
    if isinstance(languages, str):
        return Languages(*languages.split(","))
    if languages:
        return Languages(*languages)
    return Languages(None, to)


def _plan(checkpoint: Source, family: Any, wanted: Languages) -> Plan:
    """Return the plan that the module of the checkpoint's family makes."""
    if not isinstance(family, str) or family not in _PLANNERS:
        found = f"is a {family!r} model" if family else "has no model_type in its config.json"
        raise KformerError(
            f"{checkpoint.name} {found}, and kformer imports only Marian (OPUS-MT), T5, M2M-100 "
            "and NLLB; choose one."
        )
    plan = _PLANNERS[family](checkpoint, wanted)
    if max(plan.their_ids) >= plan.their_vocab_size:
        raise KformerError(
            f"The tokenizer of {checkpoint.name} has more ids than its model; "
            "give one checkpoint's files."
        )
    return plan


def _convert(checkpoint: Source, plan: Plan) -> Transformer:
    """Fetch the checkpoint's weights, and return the model that holds them."""
    tensors = read_tensors(checkpoint)  # a download has the Hub's own progress bar
    try:
        with progress.bar("Converting"):
            return build_model(plan, tensors)
    except MismatchError as error:
        raise KformerError(
            f"The weights of {checkpoint.name} {error}; give the files of one whole checkpoint."
        ) from None


def _say_what_it_translates(languages: Languages, tokenizer: ImportedTokenizer) -> None:
    """Tell the user the model's languages, and the tokens that will ask it for them."""
    advice = "; --languages names them, so that files can be checked against them"
    say(f"it translates {languages}{'' if languages.pair else advice}")
    prefix = tokenizer.decode(tokenizer.prefix)
    if prefix:
        say(f"each sentence will get the prefix {prefix!r}")
    start = tokenizer.decode(tokenizer.start)
    if start:
        say(f"each translation will start from {start!r}")


def _copy_shared(shared: Source, out: Path, given: Languages, to: str | None) -> Translator:
    """Copy a model folder that someone has published.

    It is opened first, so that a damaged one leaves nothing behind.
    """
    paths = {name: shared.path(name) for name in FILES}  # which downloads them
    stored = model_folder.read(paths[CONFIG].parent)
    wanted = _only_target(to) if to else given
    languages = _combine_languages(stored.metadata.languages, wanted, shared.name)

    earlier_origin = stored.metadata.origin
    origin = shared.origin(earlier_origin.license if earlier_origin else None)
    # A copy of a local folder is the same model, so it keeps its origin.
    recorded_origin = origin if origin.revision else earlier_origin
    changes = {"languages": languages, "origin": recorded_origin}
    stored = stored._replace(metadata=stored.metadata.model_copy(update=changes))

    _warn_of_licence(origin, shared.name)
    _write_folder(stored, out, card_from=shared)
    licence = origin.license or "not stated"
    say(f"{out} holds {shared.name}, which translates {languages}; licence {licence}")
    return translator_of(stored, out)


def _write_folder(stored: model_folder.Stored, out: Path, card_from: Source | None = None) -> None:
    """Write the model and a card: that of `card_from` if it has one, and otherwise a new one."""
    with _removed_if_left_empty(out):
        model_folder.write(stored, out)
        card = card_from.find(CARD) if card_from else None
        if card:
            is_written = replace_card(out, card.read_bytes())
        else:
            is_written = write_card(out, stored.metadata)
        if not is_written:
            warn(f"{out / CARD} has been edited, so it stays; check that it describes this model")


def _warn_of_licence(origin: Origin, name: str) -> None:
    """Warn if the licence forbids commercial use."""
    if _NON_COMMERCIAL.search(origin.license or ""):
        warn(
            f"{name} is for non-commercial use only ({origin.license}), "
            "and so is what you fine-tune from it"
        )


def _only_target(to: str) -> Languages:
    return Languages(None, parse_language(to, "--to"))


def _combine_languages(own: Languages, given: Languages, name: str) -> Languages:
    """Return the model's own languages, and the user's where it has none. They must not differ."""
    if not given.suit(own):
        raise KformerError(
            f"{name} translates {own}, not {given.filled_from(own)}; choose another model, or "
            "import it as it is and fine-tune it with --languages."
        )
    return own.filled_from(given)


def _refuse_to_overwrite(out: Path) -> None:
    """Refuse an `out` that is a file, or that holds a model which could not be made again."""
    if out.exists() and not out.is_dir():
        raise KformerError(f"{out} is a file; give --out a folder.")
    if holds_model(out) and not _is_earlier_import(out):
        raise KformerError(
            f"{out} already holds a model, which the import would overwrite; choose another --out."
        )


def _is_earlier_import(folder: Path) -> bool:
    """Return whether a folder is an import, and not a run that holds one as its best model."""
    try:
        origin = read_description(folder).origin
    except KformerError:
        return False
    if origin is None or origin.fine_tuned:
        return False
    return not (folder / "checkpoints").exists()


@contextlib.contextmanager
def _removed_if_left_empty(folder: Path) -> Iterator[None]:
    """Remove the folder afterwards if the block made it and put nothing in it."""
    existed = folder.exists()
    try:
        yield
    finally:
        if not existed:
            with contextlib.suppress(OSError):
                folder.rmdir()
