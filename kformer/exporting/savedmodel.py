"""The translator as one TensorFlow graph, text in and text out, with no XLA and no Python in it."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import tensorflow as tf

from kformer.decoding.beam_search import length_penalty
from kformer.decoding.decode import Found
from kformer.exporting.folding import fold
from kformer.exporting.graph_restoring import write_rows
from kformer.exporting.graph_search import in_groups, search_rows, without_repeats
from kformer.exporting.graph_text import GraphText, Rows
from kformer.fast.decode import FastTask
from kformer.protection.glossary import Glossary
from kformer.protection.search.decode import Places
from kformer.storage.model_folder import Stored


class _Outputs(NamedTuple):
    """All that a search answers, each as `[batch, n_best]`, under the names that a client sees."""

    translation: tf.Tensor
    score: tf.Tensor
    truncated: tf.Tensor
    confidence: tf.Tensor
    unknown: tf.Tensor


def write_savedmodel(stored: Stored, path: Path, glossary: Glossary | None = None) -> None:
    """Write a model as a SavedModel, with its tokenizer, its search and any glossary inside."""
    position_limit = stored.model.config.position_limit
    text_ops = GraphText(stored.tokenizer, stored.decoding, position_limit, glossary)
    stored = fold(stored)
    may_have_marks = stored.decoding.protect or bool(glossary)
    search = _traced_search(stored, text_ops, may_have_marks)
    signatures = _search_signatures(search, stored.decoding.beam_size)
    signatures["score"] = _score_signature(stored, text_ops)

    # Only what hangs from the module is restored by the server's C++ loader. Keras's own tracking
    # would also bring each layer's traced functions, so hang just the variables and the tables.
    module = tf.Module()
    module.weights = [weight.value for weight in stored.model.weights]
    module.tokenizer = text_ops.resources
    _save(module, path, signatures)


def _save(module: tf.Module, path: Path, signatures: dict[str, Any]) -> None:
    """Save the module quietly, and raise an `OSError` if TensorFlow cannot."""
    logger = tf.get_logger()
    level = logger.level
    logger.setLevel("WARNING")  # or a notebook is told of the temporary folder
    try:
        tf.saved_model.save(module, str(path), signatures)
    except tf.errors.OpError as error:
        raise OSError(error.message) from error
    finally:
        logger.setLevel(level)


def _search_signatures(search: Callable[..., _Outputs], beam: int) -> dict[str, Any]:
    """Return the signatures that translate, by name."""

    def best(text: tf.Tensor, *names: str) -> dict[str, tf.Tensor]:
        outputs = search(text, 1)
        return {name: getattr(outputs, name)[:, 0] for name in names}

    @_traced(_strings("text"))
    def translate(text: tf.Tensor) -> dict[str, tf.Tensor]:
        return best(text, "translation", "score", "truncated")

    @_traced(_strings("text"))
    def with_confidence(text: tf.Tensor) -> dict[str, tf.Tensor]:
        return best(text, "translation", "score", "truncated", "confidence")

    @_traced(_strings("text"))
    def checked(text: tf.Tensor) -> dict[str, tf.Tensor]:
        return best(text, "translation", "score", "truncated", "confidence", "unknown")

    @_traced(_strings("text"))
    def n_best(text: tf.Tensor) -> dict[str, tf.Tensor]:
        outputs = search(text, beam)
        texts, score, truncated = without_repeats(
            outputs.translation, outputs.score, outputs.truncated
        )
        distinct = {"translation": texts, "score": score, "truncated": truncated}
        return {name: tf.ensure_shape(output, (None, beam)) for name, output in distinct.items()}

    return {
        "serving_default": translate,
        "with_confidence": with_confidence,
        "checked": checked,
        "n_best": n_best,
    }


def _score_signature(stored: Stored, text_ops: GraphText) -> Any:
    """Return the signature that scores given translations."""

    @_traced(_strings("source"), _strings("target"))
    def score(source: tf.Tensor, target: tf.Tensor) -> dict[str, tf.Tensor]:
        sources, targets, truncated = text_ops.pairs(source, target)  # [batch, (parts), (tokens)]
        task = FastTask(stored.model, stored.tokenizer, stored.decoding)
        zeros = tf.zeros([sources.values.nrows()])  # [parts]
        every_part = zeros == 0
        sides = [sources.values, targets.values]
        part_scores = in_groups(stored.model, task.score, zeros, every_part, sides)
        row_scores = tf.reduce_sum(sources.with_values(part_scores), axis=1)  # [batch]
        return {"score": row_scores, "truncated": truncated}

    return score


def _traced_search(
    stored: Stored, text_ops: GraphText, may_have_marks: bool
) -> Callable[..., _Outputs]:
    """Return the function from rows of text to their `n_best` translations.

    It takes `n_best` as a tensor, so it is traced once for all the signatures that search.
    """
    config = stored.decoding
    token_texts = tf.constant(stored.tokenizer.texts)

    @_traced(_strings("text"), tf.TensorSpec((), tf.int32))
    def search(text: tf.Tensor, n_best: tf.Tensor) -> _Outputs:
        rows = text_ops.sources(text)
        row_count = tf.size(text)
        task = FastTask(stored.model, stored.tokenizer, config, n_best=n_best)
        found, places = search_rows(task, rows, may_have_marks)
        texts = _write_texts(rows, row_count, found, places, n_best, token_texts, config.protect)

        def sum_by_row(values: tf.Tensor) -> tf.Tensor:  # [parts, n_best] to [batch, n_best]
            return tf.math.unsorted_segment_sum(values, rows.row, row_count)

        at_limit = sum_by_row(tf.cast(found.at_limit, tf.float32)) > 0
        unknown = tf.math.unsorted_segment_max(found.unknown, rows.row, row_count)
        unknown = tf.maximum(unknown, 0)  # a row may have no part

        end_tokens = tf.cast(rows.is_searched, tf.int64)[:, None]
        lengths = tf.math.count_nonzero(found.ids, axis=2) + end_tokens  # [parts, n_best]
        log_prob = sum_by_row(found.score * length_penalty(lengths, config.length_penalty))
        token_count = sum_by_row(tf.cast(lengths, tf.float32))
        mean_probability = tf.exp(log_prob / tf.maximum(token_count, 1))  # the geometric mean
        return _Outputs(
            translation=texts,
            score=sum_by_row(found.score),
            truncated=rows.truncated[:, None] | at_limit,
            confidence=mean_probability * (1 - unknown),
            unknown=unknown > 0,
        )

    return search


def _write_texts(
    rows: Rows,
    row_count: tf.Tensor,
    found: Found,
    places: Places,
    n_best: tf.Tensor,
    token_texts: tf.Tensor,
    protect: bool,
) -> tf.Tensor:
    """Return the text of every translation, `[batch, n_best]`. A loop writes one rank at a time."""
    part = rows.marks.owner  # [marks]
    first_mark = tf.searchsorted(part, part, out_type=tf.int64)  # of the same part
    mark_in_part = tf.range(tf.size(part, tf.int64)) - first_mark

    def write_rank(rank: tf.Tensor, texts: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        tokens = tf.gather(token_texts, found.ids[:, rank])  # [parts, target]
        translation = part * tf.cast(n_best, tf.int64) + tf.cast(rank, tf.int64)  # [marks]
        indices = tf.stack([translation, mark_in_part], 1)  # [marks, 2]
        mark_places = tf.stack([tf.gather_nd(field, indices) for field in places])  # [3, marks]
        column = write_rows(rows, tokens, mark_places, protect)  # [batch]
        is_this_rank = tf.equal(tf.range(n_best), rank)
        return rank + 1, tf.where(is_this_rank, column[:, None], texts)

    blank = tf.fill([row_count, n_best], "")
    _, texts = tf.while_loop(lambda rank, _: rank < n_best, write_rank, (0, blank))
    return texts


def _traced(*signature: Any) -> Callable[..., Any]:
    """Return a decorator that makes a graph of a function with these inputs."""
    return tf.function(input_signature=signature, autograph=False)


def _strings(name: str) -> tf.TensorSpec:
    """Describe an input that is a batch of strings."""
    return tf.TensorSpec([None], tf.string, name=name)
