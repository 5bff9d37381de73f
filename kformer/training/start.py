"""What a run starts from: scratch, a parent model to fine-tune, or its own checkpoint."""

import contextlib
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

import keras
from keras import ops

from kformer.backend.configured import seeded
from kformer.config import MAX_TOKENS, SHORTEST_PART, DataConfig, Settings
from kformer.data.new_tokens import unknown_letters, with_new_rows
from kformer.data.prepare import Data
from kformer.data.vectors import read_vectors
from kformer.fast.model import transformer_for_decoding
from kformer.model import Transformer
from kformer.storage import model_folder
from kformer.storage.card import with_licence
from kformer.storage.description import Metadata, holds_model, read_description
from kformer.storage.model_folder import Stored
from kformer.support.files import StrPath
from kformer.support.languages import UNKNOWN_LANGUAGES, Languages
from kformer.support.messages import KformerError
from kformer.text.tokenizer import Tokenizer
from kformer.training import student
from kformer.training.run.checkpoints import Checkpoint, RunState
from kformer.training.text_rules import RULES_OFF
from kformer.training.unknown_letters import writes_unknown


class Start(NamedTuple):
    """The model and the checkpoint that a run starts from. A run from scratch has neither."""

    stored: Stored | None = None  # the checkpoint's model, or else the parent
    checkpoint: Checkpoint | None = None
    is_fine_tuning: bool = False
    parent: Path | None = None  # the folder of a new run's parent

    @classmethod
    def of(cls, checkpoint: Checkpoint | None, parent: StrPath | None) -> "Start":
        """Load the checkpoint's model if there is one, or else the parent if there is one."""
        if parent and checkpoint and _was_killed_before_storing_parent(checkpoint):
            checkpoint = None  # so the run begins again
        folder = checkpoint.path if checkpoint else parent
        # This model's seeds are never used, so they need not come from the caller's `random`.
        with seeded(0):
            stored = model_folder.read(folder) if folder else None
        resumes_fine_tuning = checkpoint is not None and checkpoint.state.has_parent
        is_fine_tuning = bool(parent) or resumes_fine_tuning
        parent_folder = Path(parent) if parent and not checkpoint else None
        return cls(stored, checkpoint, is_fine_tuning, parent_folder)

    @property
    def resumed(self) -> RunState | None:
        """The state of the run that is resumed, if one is."""
        return self.checkpoint.state if self.checkpoint else None

    @property
    def languages(self) -> Languages:
        """The starting model's languages.

        A resumed run takes those in its own folder, where a user may have corrected them.
        """
        if self.checkpoint:
            with contextlib.suppress(KformerError):
                return read_description(self.checkpoint.run).languages
        return self.stored.metadata.languages if self.stored else UNKNOWN_LANGUAGES

    @property
    def inherited(self) -> Settings | None:
        """The settings that fine-tuning keeps: the model's shape, its task, and how it decodes.

        The longest source is left open, as it grows with the corpus, unless it is already the most
        that there can be.
        """
        if not (self.stored and self.is_fine_tuning):
            return None
        if self.resumed:
            return self.resumed.settings
        decoding = self.stored.decoding
        if decoding.max_source_length != MAX_TOKENS:
            decoding = decoding.replace({"max_source_length": None})
        data = DataConfig(task=self.stored.metadata.task)
        return Settings(model=self.stored.model.config, data=data, decoding=decoding)

    def to_beat(
        self, state: RunState, languages: Languages, given: Collection[str]
    ) -> Stored | None:
        """Return the parent that stays the run's result until training beats it, if there is one.

        A parent for other languages cannot be the result, and nor can a student's. It takes the
        decoding settings that the user has `given`, but none that the corpus decided: it never
        learnt that corpus.
        """
        has_begun = state.batches or state.validations
        if not self.stored or has_begun or not languages.suit(self.languages):
            return None
        if student.is_student(state.settings.model, self.stored.model.config):
            return None
        parent_values = Settings(decoding=self.stored.decoding).flat()
        run_values = state.settings.flat()
        # Giving `none` asks for the automatic value.
        set_by_user = {name for name in given if run_values[name] is not None}
        parent_rules = {name: parent_values[name] for name in RULES_OFF if name not in set_by_user}
        changes = {
            "decoding": state.settings.replace(parent_rules).decoding,
            "languages": languages,
        }
        return self.stored._replace(metadata=self.stored.metadata.model_copy(update=changes))

    def float32_copy(self, state: RunState, data: Data) -> Stored:
        """Return the run's first weights as a float32 model on one device.

        The run validates and saves through this copy, however the model itself is trained.
        """
        settings = state.settings
        model = self._float32_model(settings, data)
        longest_source = settings.decoding.max_source_length or self._longest_source(data)
        decoding = settings.decoding.replace({"max_source_length": longest_source})
        metadata = self.stored.metadata if self.stored else Metadata()
        metadata = metadata.fine_tuned(
            task=settings.data.task, decoding=decoding, languages=data.languages
        )
        for made in state.made.values():
            metadata = with_licence(metadata, made.license, source=made.model)
        return Stored(model, data.tokenizer, metadata)

    def _float32_model(self, settings: Settings, data: Data) -> Transformer:
        """Return a model for the run's vocabulary, with the stored weights or with new ones."""
        config = settings.model.model_copy(update={"vocab_size": len(data.tokenizer)})
        old = self.stored
        if old and old.model.config == config and old.model.dtype_policy.name == "float32":
            return old.model  # which spares a large one's memory
        model = transformer_for_decoding(config, dtype="float32")
        if old:
            _copy_weights(model, old, data)
        elif settings.training.embeddings:
            _load_word_vectors(model, Path(settings.training.embeddings), data.tokenizer)
        return model

    def _longest_source(self, data: Data) -> int:
        """Return the most tokens of any source that the model will have been trained on.

        A longer source will be translated in parts.
        """
        earlier = self.stored.decoding.max_source_length if self.stored else None
        with_prefix = max(each.lengths[:, 0].max() for each in (data.training, *data.made.values()))
        in_corpus = int(with_prefix) - len(data.tokenizer.prefix)
        longest = max(in_corpus, earlier or 0, SHORTEST_PART)
        return min(longest, MAX_TOKENS)


def _was_killed_before_storing_parent(checkpoint: Checkpoint) -> bool:
    return not checkpoint.state.batches and not holds_model(checkpoint.run)


def _embedding_tables(model: Transformer) -> list[keras.Variable]:
    embedding = model.embedding
    return [embedding.table, embedding.source_table, embedding.output_table]


def _copy_weights(model: Transformer, old: Stored, data: Data) -> None:
    """Give a model the weights of an older one, with rows for the tokens that the run has added."""
    letters = unknown_letters(old.tokenizer, data.tokenizer)
    like_unknown = letters if letters and writes_unknown(old, data, letters) else []
    per_token = [*_embedding_tables(model), model.embedding.bias]
    old_weights = student.kept_weights(old.model, model.config)
    for weight, old_weight in zip(model.weights, old_weights, strict=True):
        values = ops.convert_to_numpy(old_weight)
        if any(weight is other for other in per_token):
            values = with_new_rows(values, old.tokenizer, data.tokenizer, like_unknown)
        weight.assign(values)


def _load_word_vectors(model: Transformer, path: Path, tokenizer: Tokenizer) -> None:
    """Set the embedding of each token that the file has a pretrained vector for."""
    vectors = read_vectors(path, tokenizer, model.config.d_model)
    for table in _embedding_tables(model):
        values = ops.convert_to_numpy(table).copy()  # [vocab, d_model]
        values[list(vectors)] = list(vectors.values())
        table.assign(values)
