"""`kformer.train`, from top to bottom: scan the corpus, choose the settings, tokenise, build, `compile`, `fit`."""

import contextlib
import gc
import os
import sys
import time
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import keras

from kformer import model_folder, progress
from kformer.backend.compiling import explaining_memory_errors
from kformer.backend.devices import Devices, open_devices
from kformer.config import Settings, flatten
from kformer.corpus.reader import CorpusSource, read_corpus
from kformer.data.prepare import Scanned, scan, tokenise
from kformer.files import StrPath
from kformer.layers.base import seeded
from kformer.messages import say
from kformer.model import Transformer
from kformer.text.imported import ImportedTokenizer
from kformer.training.auto_settings import Workload
from kformer.training.dataset import endless_batches, training_stream
from kformer.training.losses import SmoothedCrossEntropy
from kformer.training.optimizer import make_optimizer
from kformer.training.r_drop import RDropLoss
from kformer.training.run import checkpoints, folder_lock
from kformer.training.run.best_model import RunFolder
from kformer.training.run.callback import RunCallback
from kformer.training.run.interrupts import deferred_signals
from kformer.training.run.state import RunState
from kformer.training.run.time_budget import TimeBudget
from kformer.training.settings import check_against_devices, resolve, starting_state
from kformer.training.starting_model import as_it_came, inherited_settings, starting_model
from kformer.training.step import TransformerInLanes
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
    resume: bool = False,
    columns: str | Sequence[str] | None = None,
    encoding: str | None = None,
    callbacks: Iterable[keras.callbacks.Callback] = (),
    _started: float | None = None,  # the command line's `time.monotonic()`, since its imports count against `minutes`
) -> Translator:
    """Train on two aligned files, one file of pairs or an iterable of pairs, and leave a model folder in `out`.

    Args:
        valid: a corpus to validate on: a file, a list of two files, or pairs. Without one, some pairs are held out.
        preset: `default`, `medium`, `paper-small`, `base` or `big`.
        config: a TOML recipe, which overrides the preset.
        settings: values such as `{"model.dropout": 0.2}`, which override the recipe.
        minutes: the time for the whole call, over all resumptions of the run. The schedule is planned to fit.
        steps: the number of updates. With neither limit, one is chosen from the size of the corpus.
        from_model: a model folder to fine-tune. Its shape and decoding settings are kept, and so is the model itself
            if training does not beat it on validation.
        resume: continue from the newest checkpoint in `out`, if there is one.
        columns, encoding: as for `read_corpus`.
        callbacks: Keras callbacks. An epoch is `training.valid_steps` long, and its logs hold `val_bleu`.
    """
    started, out = _started or time.monotonic(), Path(out)
    given = {"training.minutes": minutes, "training.steps": steps, "training.seed": seed}
    flags = flatten(settings or {}) | {name: value for name, value in given.items() if value is not None}
    pairs = read_corpus(*corpus, columns=columns, encoding=encoding)
    valid_pairs = None if valid is None else read_corpus(*_as_arguments(valid), columns=columns, encoding=encoding)
    callbacks = [callbacks] if isinstance(callbacks, keras.callbacks.Callback) else list(callbacks)
    devices = open_devices()

    with contextlib.ExitStack() as held, explaining_memory_errors():
        with devices.failing_together():
            if devices.process == 0:
                held.enter_context(folder_lock.claim(out, resume))
            checkpoint = checkpoints.find_newest(out, set_aside=devices.process == 0) if resume else None
            origin = checkpoint.path if checkpoint else from_model
            with seeded(0):  # these seeds are never used, so they need not come from the caller's `random`
                initial = model_folder.read(origin) if origin else None
            resumed = checkpoint.state.settings if checkpoint else None
            tuned = initial if from_model or (checkpoint and checkpoint.state.start) else None
            parent = (resumed or inherited_settings(tuned)) if tuned else None
            sources = (preset, config, flags, resumed, parent)
            asked = resolve(*sources)  # a mistake in the settings is reported before the corpus is read
            check_against_devices(asked.training, devices)

            if checkpoint and checkpoint.state.keeps_invisible:
                pairs, valid_pairs = pairs.keeping_invisible(), valid_pairs and valid_pairs.keeping_invisible()
            with scan(pairs, valid_pairs, asked.data) as scanned:
                chosen = resolve(*sources, _workload(scanned, devices, tuned))
                data = tokenise(scanned, chosen, initial.tokenizer if initial else None, extend=not checkpoint)
            state = starting_state(chosen, data.fingerprints, checkpoint.state if checkpoint else None)
        devices.require_same(f"{state.batches} {state.settings} {state.fingerprints}".encode() + data.tokenizer.proto)

        with seeded(state.settings.training.seed):
            stored = starting_model(state.settings, data, initial)
            say(f"training {stored.model.count_params():,} parameters with {devices}")
            with devices.scope():
                model, last_step = _compile(stored.model, state.settings, devices, checkpoint)
        folder = RunFolder(out, stored, data.validation, state) if devices.process == 0 else None
        if folder:
            held.callback(folder.log.close)
        budget = TimeBudget(state, started, data.validation_tokens, devices, last_step)
        stream, signals = training_stream(data, state.settings, devices), held.enter_context(deferred_signals())
        run = RunCallback(state, stream, devices, folder, signals, budget, held.enter_context(progress.bar("Training")))
        with devices.failing_together():
            if folder and initial and not state.batches and not state.validations:
                run.begin_from(folder, as_it_came(initial, state.settings), model)
        del initial, tuned
        gc.collect()  # or the model that the run began from would keep its memory
        batches = endless_batches(stream, state.batches, devices, r_drop=state.settings.training.r_drop > 0)
        _fit(model, batches, run, state, devices, folder, budget, callbacks)
        interrupted = devices.any_process(bool(signals))
        if folder:
            folder.finish(model, interrupted)
        else:
            model_folder.assign_weights(stored.model, model)
        return folder.translator if folder else translator_of(stored, out)


def _as_arguments(valid: Any) -> Sequence[CorpusSource]:
    is_files = isinstance(valid, list | tuple) and valid and all(isinstance(v, str | os.PathLike) for v in valid)
    return valid if is_files else [valid]


def _workload(scanned: Scanned, devices: Devices, parent: model_folder.Stored | None) -> Workload:
    parameters = parent.model.count_params() if parent else 0
    is_imported = parent is not None and isinstance(parent.tokenizer, ImportedTokenizer)
    pairs, sample = len(scanned.sources), scanned.sample()
    return Workload(pairs, scanned.bytes_a_side, devices.on_cpu, parameters, is_imported, sample)


def _compile(
    initial: Transformer, settings: Settings, devices: Devices, checkpoint: checkpoints.Checkpoint | None
) -> tuple[Transformer, keras.Variable]:
    """The model that trains, and the variable that tells its schedule the run's last step."""
    training, xla = settings.training, devices.uses_xla(settings.training.xla)
    if devices.is_tensorflow_on_one_cpu and not xla:
        model = TransformerInLanes(initial.config, dtype=training.precision)
        model.lanes = devices.lanes
    else:
        model = Transformer(initial.config, dtype=training.precision)
    model_folder.assign_weights(model, initial)
    optimizer, last_step = make_optimizer(settings, model.trainable_variables)
    smoothing, r_drop = training.label_smoothing, training.r_drop
    loss = RDropLoss(smoothing, r_drop) if r_drop else SmoothedCrossEntropy(smoothing)
    model.compile(optimizer, loss, jit_compile=xla)
    model.optimizer.build(model.trainable_variables)
    if checkpoint:
        checkpoints.restore_training_state(checkpoint.path, model)
        say(f"resumed from step {checkpoint.state.step}")
    return model, last_step


def _fit(
    model: Transformer,
    batches: Any,
    run: RunCallback,
    state: RunState,
    devices: Devices,
    folder: RunFolder | None,
    budget: TimeBudget,
    callbacks: list[keras.callbacks.Callback],
) -> None:
    """Train until a limit or a signal ends the run."""
    training = state.settings.training
    with devices.scope():
        if folder and folder.validation_due:  # the checkpoint was written just before a validation
            folder.validate(model)
        if budget.plan():
            budget.tell_schedule()
        if not devices.any_process(run.reason_to_stop() is not None):
            model.fit(
                batches,
                steps_per_epoch=training.valid_steps * training.accumulate,
                initial_epoch=state.step // training.valid_steps,
                epochs=sys.maxsize,  # the callback ends the run
                callbacks=[run, *callbacks],
                shuffle=False,
                verbose=0,
            )
    with devices.failing_together():
        if run.failure:
            raise run.failure
    say(f"stopped at step {state.step}: {run.reason_to_stop() or 'a callback ended the run'}")
