"""What a run starts from: scratch, a parent model to fine-tune, or its own checkpoint."""

import contextlib
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from keras import ops

from kformer.backend.configured import seeded
from kformer.config import MAX_TOKENS, SHORTEST_PART, Settings
from kformer.data.new_tokens import unknown_letters, with_new_rows
from kformer.data.prepare import Data
from kformer.data.vectors import read_vectors
from kformer.model import Transformer
from kformer.storage import model_folder
from kformer.storage.description import Metadata, holds_model, read_description
from kformer.storage.model_folder import Stored
from kformer.support.files import StrPath
from kformer.support.languages import UNKNOWN_LANGUAGES, Languages
from kformer.support.messages import KformerError
from kformer.training.run import checkpoints
from kformer.training.run.checkpoints import RunState
from kformer.training.text_rules import RULES_OFF
from kformer.training.unknown_letters import writes_unknown


class Start(NamedTuple):
    stored: Stored | None = None  # the checkpoint's model, or else the parent
    checkpoint: checkpoints.Checkpoint | None = None
    is_fine_tuning: bool = False

    @classmethod
    def of(cls, checkpoint: checkpoints.Checkpoint | None, parent: StrPath | None) -> "Start":
        if (
            parent
            and checkpoint
            and not checkpoint.state.batches
            and not holds_model(checkpoint.path.parent.parent)
        ):
            checkpoint = (
                None  # the run was killed before it had stored its parent, so it begins again
            )
        folder = checkpoint.path if checkpoint else parent
        with seeded(
            0
        ):  # these seeds are never used, so they need not come from the caller's `random`
            stored = model_folder.read(folder) if folder else None
        return cls(stored, checkpoint, bool(parent or (checkpoint and checkpoint.state.has_parent)))

    @property
    def resumed(self) -> RunState | None:
        return self.checkpoint.state if self.checkpoint else None

    @property
    def languages(self) -> Languages:
        """A user may have corrected those in the run's own folder."""
        with contextlib.suppress(KformerError):
            if self.checkpoint:
                return read_description(self.checkpoint.path.parent.parent).languages
        return self.stored.metadata.languages if self.stored else UNKNOWN_LANGUAGES

    @property
    def inherited(self) -> Settings | None:
        """Return what fine-tuning keeps: the shape, and the decoding settings.

        The longest source is left open, as it grows with the corpus, unless it is the most that there can be.
        """
        if not (self.stored and self.is_fine_tuning):
            return None
        decoding = self.stored.decoding
        if decoding.max_source_length != MAX_TOKENS:
            decoding = decoding.replace({"max_source_length": None})
        return (
            self.resumed.settings
            if self.resumed
            else Settings(model=self.stored.model.config, decoding=decoding)
        )

    def to_beat(
        self, state: RunState, languages: Languages, given: Collection[str]
    ) -> Stored | None:
        """Return the parent that stays the run's result until training beats it. One for other languages cannot be.

        It takes the decoding settings that the user has `given`, but none that the corpus decided: it never learnt
        that corpus.
        """
        if (
            not self.stored
            or state.batches
            or state.validations
            or not languages.suit(self.languages)
        ):
            return None
        own = Settings(decoding=self.stored.decoding).flat()
        of_run = state.settings.flat()
        chosen = {
            name for name in given if of_run[name] is not None
        }  # `none` asks for the automatic value
        restored = {name: own[name] for name in RULES_OFF if name not in chosen}
        changes = {"decoding": state.settings.replace(restored).decoding, "languages": languages}
        return self.stored._replace(metadata=self.stored.metadata.model_copy(update=changes))

    def float32_copy(self, settings: Settings, data: Data) -> Stored:
        """On one device. The run validates and saves through it, however the model itself is trained."""
        config, old = (
            settings.model.model_copy(update={"vocab_size": len(data.tokenizer)}),
            self.stored,
        )
        is_same = old and old.model.config == config and old.model.dtype_policy.name == "float32"
        model = (
            old.model if old and is_same else Transformer(config, dtype="float32")
        )  # which spares a large one's memory
        tables = model.embedding.table, model.embedding.source_table, model.embedding.output_table
        if old and not is_same:
            letters = unknown_letters(old.tokenizer, data.tokenizer)
            like_unknown = letters if letters and writes_unknown(old, data, letters) else []
            for weight, value in zip(
                model.weights, map(ops.convert_to_numpy, old.model.weights), strict=True
            ):
                if any(
                    weight is other for other in (*tables, model.embedding.bias)
                ):  # a row for each token
                    weight.assign(with_new_rows(value, old.tokenizer, data.tokenizer, like_unknown))
                else:
                    weight.assign(value)
        elif settings.training.embeddings and not old:
            vectors = read_vectors(
                Path(settings.training.embeddings), data.tokenizer, model.config.d_model
            )
            for table in tables:
                values = ops.convert_to_numpy(table).copy()
                values[list(vectors)] = list(vectors.values())
                table.assign(values)

        # A source longer than any that the model has been trained on will be translated in parts.
        earlier = old.decoding.max_source_length if old else None
        in_corpus = int(data.training.lengths[:, 0].max()) - len(data.tokenizer.prefix)
        longest = min(max(in_corpus, earlier or 0, SHORTEST_PART), MAX_TOKENS)
        decoding = settings.decoding.replace(
            {"max_source_length": settings.decoding.max_source_length or longest}
        )
        metadata = (old.metadata if old else Metadata()).fine_tuned(
            decoding=decoding, languages=data.languages
        )
        return Stored(model, data.tokenizer, metadata)
