"""`kformer.train`: from a corpus to a translator."""

import contextlib
import functools
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import keras

from kformer import model_folder
from kformer.backend.allocator import keep_freed_memory
from kformer.backend.compiling import is_out_of_memory
from kformer.backend.devices import Devices, find_devices, join_cluster, warn_of_unused_gpu
from kformer.backend.lanes import open_lanes
from kformer.backend.startup import command_began
from kformer.config import Settings, flatten
from kformer.corpus.reader import CorpusSource, read_corpus
from kformer.data.prepare import prepare
from kformer.messages import KformerError
from kformer.training.auto_settings import Workload
from kformer.training.fit import Run
from kformer.training.run import checkpoints, folder_lock
from kformer.training.settings import resolve as resolve_settings
from kformer.training.settings import starting_state
from kformer.translator import Translator

StrPath = str | os.PathLike[str]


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
) -> Translator:
    """Train on two aligned files, one file of pairs or an iterable of pairs, and leave a model folder in `out`.

    Args:
        valid: a corpus to validate on: a file, a list of two files, or pairs. Without one, some pairs are held out.
        preset: `default`, `medium`, `paper-small`, `base` or `big`.
        config: a TOML recipe, which overrides the preset.
        settings: values such as `{"model.dropout": 0.2}`, which override the recipe.
        minutes: the time for the whole call, over all resumptions of the run. The schedule is planned to fit.
        steps: the number of updates. With neither limit, one is chosen from the size of the corpus.
        from_model: a model folder to fine-tune. Its vocabulary and shape are kept.
        resume: continue from the newest checkpoint in `out`, if there is one.
        columns, encoding: as for `read_corpus`.
        callbacks: Keras callbacks. An epoch is `training.valid_steps` long, and its logs hold `val_bleu`.
    """
    started, out = command_began(), Path(out)
    given = {"training.minutes": minutes, "training.steps": steps, "training.seed": seed}
    flags = flatten(settings or {}) | {name: value for name, value in given.items() if value is not None}
    training_corpus = read_corpus(*corpus, columns=columns, encoding=encoding)
    valid_corpus = None if valid is None else read_corpus(*_as_arguments(valid), columns=columns, encoding=encoding)
    callbacks = [callbacks] if isinstance(callbacks, keras.callbacks.Callback) else list(callbacks)
    keep_freed_memory()
    join_cluster()
    devices = find_devices(lanes=open_lanes())
    warn_of_unused_gpu(devices)

    with contextlib.ExitStack() as held, _explaining_memory_errors():
        with devices.failing_together():
            if devices.process == 0:
                held.enter_context(folder_lock.claim(out, resume))
            checkpoint = checkpoints.find_newest(out, set_aside=devices.process == 0) if resume else None
            origin = checkpoint.path if checkpoint else from_model
            initial = model_folder.read(origin) if origin else None
            parent = initial.model.config if initial and from_model else None
            resumed = checkpoint.state if checkpoint else None
            earlier = resumed.settings if resumed else None
            resolve = functools.partial(resolve_settings, preset, config, flags, earlier, parent)
            _refuse_unsound(asked := resolve(), devices)
            data = prepare(
                training_corpus,
                valid_corpus,
                asked.data,
                lambda pairs, size: resolve(Workload(pairs, size, devices.on_cpu)),
                initial.tokenizer if initial else None,
            )
            state = starting_state(data.settings, data.fingerprints, resumed)
        devices.require_same(f"{state.batches} {state.settings} {state.fingerprints}".encode() + data.tokenizer.proto)
        return Run(out, data, state, devices, started, initial, checkpoint, callbacks).execute()


def _as_arguments(valid: Any) -> Sequence[CorpusSource]:
    is_files = isinstance(valid, list | tuple) and valid and all(isinstance(v, str | os.PathLike) for v in valid)
    return valid if is_files else [valid]


def _refuse_unsound(settings: Settings, devices: Devices) -> None:
    mirrored = len(devices.names) > 1 and keras.backend.backend() == "tensorflow"
    if mirrored and settings.training.precision == "mixed_float16":
        raise KformerError(
            "training.precision=mixed_float16 is unsafe under MirroredStrategy, where Keras checks only the first "
            "replica for overflow; use mixed_bfloat16, or one GPU."
        )


@contextlib.contextmanager
def _explaining_memory_errors() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if not is_out_of_memory(error):
            raise
        raise KformerError(
            "Out of memory; lower training.batch_tokens, and raise training.accumulate to keep the size of an update."
        ) from error
