"""`kformer.train`, from top to bottom: scan the corpus, choose the settings, tokenise, build, `compile`, `fit`."""

import contextlib
import gc
import sys
import time
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import keras

from kformer.backend.compiling import explaining_memory_errors
from kformer.backend.configured import seeded
from kformer.backend.devices import Devices
from kformer.data.batching import BatchStream
from kformer.data.corpus import CorpusSource
from kformer.model import Transformer
from kformer.storage import model_folder
from kformer.support import progress
from kformer.support.files import StrPath
from kformer.support.messages import say
from kformer.support.signals import deferred_signals
from kformer.training.compiling import check_fits_float16, compile_model
from kformer.training.dataset import endless_batches, training_stream
from kformer.training.device_choice import check_against_devices, choose_devices
from kformer.training.devices import open_devices
from kformer.training.preparation import Corpora, prepare
from kformer.training.run import checkpoints
from kformer.training.run.best_model import RunFolder
from kformer.training.run.callback import RunCallback, usable_callbacks
from kformer.training.run.guards import claim
from kformer.training.run.time_budget import TimeBudget
from kformer.training.settings import Asked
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
    languages: str | Sequence[str] | None = None,
    resume: bool = False,
    columns: str | Sequence[str] | None = None,
    encoding: str | None = None,
    callbacks: Iterable[keras.callbacks.Callback] = (),
    _started: float
    | None = None,  # the command line's `time.monotonic()`, since its imports count against `minutes`
) -> Translator:
    """Train on files and folders, as `read_corpus` takes them, or an iterable of pairs, and leave a model in `out`.

    Args:
        valid: a corpus to validate on: a file, a list of two files, or pairs. Without one, some pairs are held out.
        preset: `default`, `medium`, `paper-small`, `base` or `big`.
        config: a TOML recipe, which overrides the preset.
        settings: values such as `{"model.dropout": 0.2}`, which override the recipe.
        minutes: the time for the whole call, over all resumptions of the run. The schedule is planned to fit.
        steps: the number of updates. With neither limit, one is chosen from the size of the corpus.
        from_model: a model folder to fine-tune. Its shape and decoding settings are kept, and so is the model itself
            if training does not beat it on validation.
        languages: the source and the target, such as `"en,de"`. By default, those of `from_model` or of the corpus.
        resume: continue from the newest checkpoint in `out`, if there is one.
        columns, encoding: as for `read_corpus`.
        callbacks: Keras callbacks. An epoch is `training.valid_steps` long, and its logs hold `val_loss`.
    """
    started, out = _started or time.monotonic(), Path(out)
    asked = Asked.of(preset, config, settings, minutes=minutes, steps=steps, seed=seed)
    callbacks = usable_callbacks(callbacks)
    corpora = Corpora.of(corpus, valid, languages, columns=columns, encoding=encoding)
    devices = open_devices()
    leads = devices.process == 0  # of several processes, only the first writes
    with contextlib.ExitStack() as held, explaining_memory_errors():
        with devices.failing_together():
            held.enter_context(claim(out, resume) if leads else contextlib.nullcontext())
            start = Start.of(
                checkpoints.find_newest(out, set_aside=leads) if resume else None, from_model
            )
            data, state = prepare(corpora, asked, start, devices)
        devices.require_same(
            f"{state.batches} {state.settings} {state.fingerprints}".encode() + data.tokenizer.proto
        )

        with seeded(state.settings.training.seed):
            copy = start.float32_copy(state.settings, data)
            devices = choose_devices(devices, state.settings.training, copy.model.count_params())
            check_against_devices(state.settings.training, devices)
            model, last_step = compile_model(copy, state.settings, devices)
        stream = training_stream(data, state.settings, devices)
        if start.checkpoint:
            checkpoints.restore_training_state(start.checkpoint, model, devices)
        elif start.stored and state.settings.training.precision == "mixed_float16":
            check_fits_float16(copy.model, stream[0])
        with devices.failing_together():
            folder = (
                RunFolder(out, copy, data, state, asked.names, is_alone=devices.processes == 1)
                if leads
                else None
            )
        if folder:
            held.callback(folder.log.close)
        budget = TimeBudget(state, started, data.validation_tokens, devices, last_step)
        signals, bar = (
            held.enter_context(deferred_signals()),
            held.enter_context(progress.bar("Training")),
        )
        run = RunCallback(state, stream, devices, folder, signals, budget, bar)
        with devices.failing_together():
            run.begin_from(start.to_beat(state, data.languages, asked.names), model)
        del start
        gc.collect()  # or the model that the run began from would keep its memory

        _fit(model, stream, run, devices, callbacks)
        interrupted = devices.any_process(bool(signals))
        if folder:
            return folder.finish(model, interrupted)
        model_folder.assign_weights(copy.model, model)
        return translator_of(copy, out)


def _fit(
    model: Transformer,
    stream: BatchStream,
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
    say(f"stopped at step {run.state.step}: {run.reason_to_stop() or 'a callback ended the run'}")
