"""The weights that a run starts from: random, pretrained vectors, a checkpoint's, or a model's to fine-tune."""

from pathlib import Path

from keras import ops

from kformer.config import MAX_PIECES, SHORTEST_PART, Settings
from kformer.data.new_tokens import with_new_rows
from kformer.data.prepare import Data
from kformer.data.vectors import read_vectors
from kformer.model import Transformer
from kformer.model_folder import Stored


def inherited_settings(parent: Stored) -> Settings:
    """All but the longest source, which grows with the corpus."""
    return Settings(model=parent.model.config, decoding=parent.decoding.replace({"max_source_length": None}))


def as_it_came(parent: Stored, settings: Settings) -> Stored:
    """The model that the run must beat, with any decoding settings that the user has changed."""
    longest = settings.decoding.max_source_length or parent.decoding.max_source_length
    return parent._replace(decoding=settings.decoding.replace({"max_source_length": longest}))


def starting_model(settings: Settings, data: Data, initial: Stored | None) -> Stored:
    """A float32 model on one device. The run validates and saves through it."""
    model = Transformer(settings.model.model_copy(update={"vocab_size": len(data.tokenizer)}), dtype="float32")
    tables = (model.embedding.table, model.embedding.source_table, model.embedding.output_table)
    if initial:
        for weight, value in zip(model.weights, map(ops.convert_to_numpy, initial.model.weights), strict=True):
            has_row_per_token = any(weight is other for other in (*tables, model.embedding.bias))
            weight.assign(with_new_rows(value, initial.tokenizer, data.tokenizer) if has_row_per_token else value)
    elif settings.training.embeddings:
        vectors = read_vectors(Path(settings.training.embeddings), data.tokenizer, model.config.d_model)
        for table in tables:
            values = ops.convert_to_numpy(table).copy()
            values[list(vectors)] = list(vectors.values())
            table.assign(values)

    # A source longer than any that the model has been trained on will be translated in parts.
    earlier = initial.decoding.max_source_length if initial else None
    in_corpus = int(data.training.lengths[:, 0].max()) - len(data.tokenizer.prefix)
    longest = min(max(in_corpus, earlier or 0, SHORTEST_PART), MAX_PIECES)
    decoding = settings.decoding.replace({"max_source_length": settings.decoding.max_source_length or longest})
    origin = initial.origin.model_copy(update={"fine_tuned": True}) if initial and initial.origin else None
    return Stored(model, data.tokenizer, decoding, origin)
