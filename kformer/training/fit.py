"""One run, once its settings and data are known: build, `compile`, `fit`, finish."""

import random
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import keras
import numpy as np

from kformer import model_folder
from kformer.backend.devices import Devices
from kformer.backend.lanes import train_in_lanes
from kformer.config import MAX_PIECES, SHORTEST_PART, DecodingConfig, ModelConfig
from kformer.data.batching import BatchStream
from kformer.data.prepare import Data
from kformer.data.subword_dropout import PieceSplitter
from kformer.data.vectors import read_vectors
from kformer.messages import KformerError, say
from kformer.model import Transformer
from kformer.training.dataset import endless_batches, layout_for
from kformer.training.fused_loss import fused_loss
from kformer.training.losses import SmoothedCrossEntropy
from kformer.training.optimizer import make_optimizer
from kformer.training.r_drop import RDropLoss
from kformer.training.run import checkpoints
from kformer.training.run.best_model import Keeper
from kformer.training.run.callback import Supervisor
from kformer.training.run.interrupts import deferred_signals
from kformer.training.run.state import RunState
from kformer.training.run.time_budget import Budget
from kformer.translator import Translator, translator_of


@dataclass(frozen=True)
class Run:
    out: Path
    data: Data
    state: RunState
    devices: Devices
    started: float
    initial: model_folder.Stored | None  # whose weights to start from
    checkpoint: checkpoints.Checkpoint | None  # whose optimiser and seeds to start from
    callbacks: Sequence[keras.callbacks.Callback]

    def execute(self) -> Translator:
        settings, tokenizer = self.state.settings, self.data.tokenizer
        config = settings.model.model_copy(update={"vocab_size": len(tokenizer)})
        if (longest := self.data.training.lengths.max() + 1) > (config.position_limit or longest):
            raise KformerError(
                f"The longest pair needs more than the {config.max_length} learned positions; raise "
                f"model.max_length to {longest}, or drop such pairs with a lower data.max_bytes."
            )
        random.seed(settings.training.seed)  # Keras seeds layers from it; `set_random_seed` would import TensorFlow
        copy = model_folder.Stored(Transformer(config), tokenizer, self._decoding())
        if self.initial:
            copy.model.set_weights(self.initial.model.get_weights())
        elif settings.training.embeddings:
            _start_from(read_vectors(Path(settings.training.embeddings), tokenizer, config.d_model), copy.model)
        say(f"training {copy.model.count_params():,} parameters with {self.devices}")

        keeper = Keeper(self.out, copy, self.data.validation, self.state) if self.devices.process == 0 else None
        try:
            with deferred_signals() as signals:
                with self.devices.scope():
                    model, last_step = self._compile(config, copy.model)
                    self._fit(model, last_step, keeper, signals)
                interrupted = self.devices.any_process(bool(signals))
                if not keeper:
                    copy.model.set_weights(model.get_weights())
                elif not interrupted:
                    keeper.finish(model)
                elif self.state.batches:
                    keeper.checkpoint(model)
                    say(f"saved step {self.state.step} in {self.out}; --resume continues from there")
        finally:
            if keeper:
                keeper.log.close()
        return keeper.translator if keeper else translator_of(copy)

    def _decoding(self) -> DecodingConfig:
        """A source longer than any that the model has been trained on is to be translated in parts."""
        asked, earlier = self.state.settings.decoding, self.initial and self.initial.decoding.max_source_length
        longest = max(int(self.data.training.lengths[:, 0].max()), earlier or 0, SHORTEST_PART)
        return asked.model_copy(update={"max_source_length": asked.max_source_length or min(longest, MAX_PIECES)})

    def _compile(self, config: ModelConfig, initial: Transformer) -> tuple[Transformer, keras.Variable]:
        training = self.state.settings.training
        users_policy = keras.config.dtype_policy()
        keras.config.set_dtype_policy(training.precision)
        try:
            model = Transformer(config)
        finally:
            keras.config.set_dtype_policy(users_policy)
        model.set_weights(initial.get_weights())
        optimizer, last_step = make_optimizer(self.state.settings, model.trainable_variables)
        smoothing, r_drop = training.label_smoothing, training.r_drop
        model.compile(optimizer, RDropLoss(smoothing, r_drop) if r_drop else SmoothedCrossEntropy(smoothing))
        if self.devices.is_tensorflow_on_one_cpu:
            train_in_lanes(model, self.devices.lanes, fused_loss(model, smoothing, r_drop))
        model.optimizer.build(model.trainable_variables)
        if self.checkpoint:
            checkpoints.restore_training_state(self.checkpoint.path, model)
            say(f"resumed from step {self.state.step}")
        return model, last_step

    def _fit(self, model: Transformer, last_step: keras.Variable, keeper: Keeper | None, signals: list[int]) -> None:
        training, rate = self.state.settings.training, self.state.settings.data.subword_sampling
        splitter = PieceSplitter(self.data.tokenizer, rate) if rate else None
        layout = layout_for(self.devices)._replace(widest=model.config.position_limit)
        stream = BatchStream(
            self.data.training, training.batch_tokens, training.seed, layout, training.accumulate, splitter
        )
        validation_tokens = sum(len(self.data.tokenizer.encode(target)) + 1 for _, target in self.data.validation)
        budget = Budget(self.state, self.started, validation_tokens, self.devices, last_step)
        supervisor = Supervisor(self.state, stream, self.devices, keeper, signals, budget)
        if keeper and keeper.has_work:  # the checkpoint was written just before a validation
            keeper.work(model)
        if budget.plan():
            budget.tell_schedule()
        if not self.devices.any_process(supervisor.reason_to_stop() is not None):
            model.fit(
                endless_batches(stream, self.state.batches, self.devices, r_drop=training.r_drop > 0),
                steps_per_epoch=training.valid_steps * training.accumulate,
                initial_epoch=self.state.step // training.valid_steps,
                epochs=sys.maxsize,  # the supervisor ends the run
                callbacks=[supervisor, *self.callbacks],
                shuffle=False,
                verbose=0,
            )
        with self.devices.failing_together():
            if supervisor.failure:
                raise supervisor.failure
        say(f"stopped at step {self.state.step}: {supervisor.reason_to_stop() or 'asked to'}")


def _start_from(vectors: dict[int, np.ndarray], model: Transformer) -> None:
    for table in (model.embedding.table, model.embedding.source_table, model.embedding.output_table):
        values = np.array(keras.ops.convert_to_numpy(table))
        values[list(vectors)] = list(vectors.values())
        table.assign(values)
