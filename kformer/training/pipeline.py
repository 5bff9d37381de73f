"""`kformer.train`, from top to bottom.

It scans the corpus, chooses the settings, makes pairs from any untranslated text, tokenises, builds
the model, and calls `compile` and `fit`.
"""

import contextlib
import gc
import sys
import time
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import keras

from kformer.backend.compiling import explaining_memory_errors
from kformer.backend.configured import seeded, seeded_keras
from kformer.backend.devices import Devices
from kformer.data.corpus import CorpusSource
from kformer.data.mixing import Stream
from kformer.data.prepare import Data
from kformer.model import Transformer
from kformer.storage import model_folder
from kformer.support import progress
from kformer.support.files import StrPath
from kformer.support.messages import say
from kformer.support.signals import deferred_signals
from kformer.text.tokenizer import Tokenizer
from kformer.training.compiling import check_fits_float16, compile_model
from kformer.training.dataset import endless_batches, training_stream
from kformer.training.device_choice import check_against_devices, choose_devices
from kformer.training.devices import open_devices
from kformer.training.made.requests import TextSource, request_of
from kformer.training.preparation import Corpora, as_tokenizer, encode_data, plan_run
from kformer.training.run import checkpoints
from kformer.training.run.best_model import RunFolder
from kformer.training.run.callback import RunCallback, usable_callbacks
from kformer.training.run.checkpoints import RunState
from kformer.training.run.guards import claim
from kformer.training.run.time_budget import TimeBudget
from kformer.training.settings import UserSettings
from kformer.training.start import Start
from kformer.translator import Translator, translator_of


def train(
    *corpus: CorpusSource,
    out: StrPath,
    valid: CorpusSource | Sequence[StrPath] | None = None,
    preset: str | None = None,
    config: StrPath | None = None,
    settings: Mapping[str, Any] | None = None,
    minutes: float | None = None,
    steps: int | None = None,
    seed: int | None = None,
    from_model: StrPath | None = None,
    target_text: TextSource | None = None,
    reverse: StrPath | None = None,
    source_text: TextSource | None = None,
    teacher: StrPath | None = None,
    tokenizer: Tokenizer | StrPath | None = None,
    languages: str | Sequence[str] | None = None,
    resume: bool = False,
    columns: str | Sequence[str] | None = None,
    encoding: str | None = None,
    callbacks: Iterable[keras.callbacks.Callback] = (),
    _started: float | None = None,
) -> Translator:
    """Train a translator on a corpus, leave it in the folder `out`, and return it.

    Args:
        corpus: files and folders, as `read_corpus` takes them, or an iterable of pairs.
        out: the folder for the model, its checkpoints and its log.
        valid: a corpus to validate on: a file, a list of two files, or pairs. Without one, some
            pairs are held out.
        preset: `default`, `medium`, `paper-small`, `base` or `big`.
        config: a TOML recipe, which overrides the preset.
        settings: values such as `{"model.dropout": 0.2}`, which override the recipe.
        minutes: the time for the whole call, over all resumptions of the run. The schedule is
            planned to fit.
        steps: the number of updates. With neither limit, one is chosen from the size of the corpus.
        seed: for the first weights, the order of the batches and dropout.
        from_model: a model folder to fine-tune. Its shape and decoding settings are kept, and so is
            the model itself if training does not beat it on validation. With fewer layers in
            `settings`, the run trains a smaller student of it.
        target_text: a file, or a list of files, with untranslated sentences in the target language.
        reverse: the folder of a model that translates those back into the source language.
        source_text: the same in the source language.
        teacher: the folder of a model that translates those. By default, `from_model`.
        tokenizer: a `Tokenizer`, or its file, in place of one that is learnt from the corpus.
        languages: the source and the target, such as `"en,de"`. By default, those of `from_model`
            or of the corpus.
        resume: continue from the newest checkpoint in `out`, if there is one.
        columns: as for `read_corpus`.
        encoding: as for `read_corpus`.
        callbacks: Keras callbacks. An epoch is `training.valid_steps` long, and its logs hold
            `val_loss`.
        _started: the command line's `time.monotonic()`, since its imports count against `minutes`.
    """
    started = _started or time.monotonic()
    out = Path(out)
    user_settings = UserSettings.of(
        preset, config, settings, minutes=minutes, steps=steps, seed=seed
    )
    callbacks = usable_callbacks(callbacks)
    texts = [
        request_of("source-text", source_text, teacher, encoding),
        request_of("target-text", target_text, reverse, encoding),
    ]
    corpora = Corpora.of(corpus, valid, languages, texts, columns=columns, encoding=encoding)
    own_tokenizer = as_tokenizer(tokenizer)
    devices = open_devices()
    with contextlib.ExitStack() as held, explaining_memory_errors():
        with devices.failing_together():
            start = _claim_and_find_start(held, out, resume, from_model, devices)
        data, state = _prepare(corpora, user_settings, start, devices, own_tokenizer, out)

        # Build the model, and what follows its training.
        setup = _set_up(start, data, state, devices)
        devices = setup.devices
        with devices.failing_together():
            folder = _open_folder(held, out, setup, data, state, user_settings)
        budget = TimeBudget(state, started, data.validation_tokens, devices, setup.schedule_end)
        signals = held.enter_context(deferred_signals())
        bar = held.enter_context(progress.bar("Training"))
        run = RunCallback(state, setup.stream, devices, folder, signals, budget, bar)
        with devices.failing_together():
            run.begin_from(start.to_beat(state, data.languages, user_settings.names), setup.model)
        del start
        gc.collect()  # or the model that the run began from would keep its memory

        # Train, and return the best model.
        _fit(setup.model, setup.stream, run, devices, callbacks)
        interrupted = devices.any_process(bool(signals))
        if folder:
            return folder.finish(setup.model, interrupted)
        model_folder.assign_weights(setup.copy.model, setup.model)
        return translator_of(setup.copy, out)


class _Setup(NamedTuple):
    """A model that is ready for `fit`, with its batches and its devices."""

    model: Transformer  # compiled, in the run's precision
    copy: model_folder.Stored  # in float32 on one device, for validating and saving
    stream: Stream
    devices: Devices  # those that were chosen to train on
    schedule_end: keras.Variable  # the step at which the learning rate's schedule ends


def _claim_and_find_start(
    held: contextlib.ExitStack, out: Path, resume: bool, parent: StrPath | None, devices: Devices
) -> Start:
    """Lock the run's folder for as long as `held` is open, and return what the run starts from."""
    is_writer = devices.process == 0  # of several processes, only the first writes
    if is_writer:
        held.enter_context(claim(out, resume))
    checkpoint = checkpoints.find_newest(out, set_aside=is_writer) if resume else None
    return Start.of(checkpoint, parent)


def _prepare(
    corpora: Corpora,
    user_settings: UserSettings,
    start: Start,
    devices: Devices,
    tokenizer: Tokenizer | None,
    out: Path,
) -> tuple[Data, RunState]:
    """Read the corpus, settle the settings, make pairs from any text, and tokenise.

    Processes that then differ in their position, settings, data or vocabulary are refused.
    """
    with contextlib.ExitStack() as files:
        with devices.failing_together():
            plan = plan_run(corpora, user_settings, start, devices, tokenizer, out, files)
            if devices.process == 0 and not start.resumed:
                plan.texts.make_pairs(plan.settings, plan.workload, plan.split.validation)
        with devices.failing_together():
            data, state = encode_data(plan, user_settings, start)
    description = f"{state.batches} {state.settings} {state.fingerprints}"
    devices.require_same(description.encode() + data.tokenizer.proto)
    return data, state


def _set_up(start: Start, data: Data, state: RunState, available: Devices) -> _Setup:
    """Build and compile the model on the devices that suit it, and restore a checkpoint's state."""
    settings = state.settings
    seed = settings.training.seed
    own_layers = seeded_keras(seed) if settings.model.own_parts else contextlib.nullcontext()
    with seeded(seed), own_layers:
        copy = start.float32_copy(state, data)
        devices = choose_devices(available, settings.training, copy.model.count_params())
        check_against_devices(settings.training, devices)
        model, schedule_end = compile_model(copy, settings, devices)
    stream = training_stream(data, settings, devices)
    if start.checkpoint:
        checkpoints.restore_training_state(start.checkpoint, model, devices)
    elif start.stored and settings.training.precision == "mixed_float16":
        check_fits_float16(copy.model, stream[0])
    return _Setup(model, copy, stream, devices, schedule_end)


def _open_folder(
    held: contextlib.ExitStack,
    out: Path,
    setup: _Setup,
    data: Data,
    state: RunState,
    user_settings: UserSettings,
) -> RunFolder | None:
    """Open the run's folder for as long as `held` is open. Only the first process gets one."""
    if setup.devices.process != 0:
        return None
    folder = RunFolder(
        out,
        setup.copy,
        data,
        state,
        given=user_settings.names,
        is_only_process=setup.devices.processes == 1,
    )
    held.callback(folder.log.close)
    return folder


def _fit(
    model: Transformer,
    stream: Stream,
    run: RunCallback,
    devices: Devices,
    callbacks: Iterable[Any],
) -> None:
    """Train until a limit or a signal ends the run."""
    training = run.state.settings.training
    batches = endless_batches(stream, run.state.batches, devices, r_drop=training.r_drop > 0)
    with devices.scope():
        run.catch_up(model)
        if not devices.any_process(run.reason_to_stop() is not None):
            model.fit(
                batches,
                steps_per_epoch=training.valid_steps * training.accumulate,
                initial_epoch=run.state.step // training.valid_steps,
                epochs=sys.maxsize,  # the callback ends the run
                callbacks=[run, *callbacks],
                shuffle=False,
                verbose=0,
            )
    with devices.failing_together():
        if run.failure:
            raise run.failure
    reason = run.reason_to_stop() or "a callback ended the run"
    say(f"stopped at step {run.state.step}: {reason}")
