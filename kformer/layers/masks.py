"""The forms in which Keras users give a mask, turned into the one that attention takes. Not part of the paper."""

from keras import ops

from kformer.backend.internals import set_keras_mask
from kformer.layers.base import Tensor


def source_mask(source: Tensor, *masks: Tensor) -> Tensor:
    """The first mask that is given, or one that hides nothing. `[batch, length]` gets axes for heads and queries."""
    mask = next((mask for mask in masks if mask is not None), None)
    mask = ops.cast(ops.ones_like(source[:, :, 0]) if mask is None else mask, "bool")
    return mask[:, None, None] if len(mask.shape) == 2 else mask


def encoder_mask(source: Tensor, given: Tensor, keras_mask: Tensor, local: bool) -> Tensor:
    """Only the encoder's full attention can also take a mask of `[queries, keys]`."""
    if given is None or len(given.shape) != 2:
        return source_mask(source, given, keras_mask)
    return source_mask(source, given) if local else _by_sentence_or_query(source, given)


def pass_on_mask(output: Tensor, given: Tensor, visible: Tensor) -> Tensor:
    """Keras passes its own masks on. A plain one must be attached, or pooling would count the padding."""
    if given is not None and len(given.shape) == 2:
        set_keras_mask(output, ops.any(visible, axis=(1, 2)))
    return output


def _by_sentence_or_query(source: Tensor, mask: Tensor) -> Tensor:
    """A mask of two axes, `[batch, length]` or `[queries, keys]`, as `[batch, 1, queries, keys]`.

    It has a row for each sentence, unless its number of rows is not the batch's or it is `causal_mask`'s triangle.
    A traced function knows neither until it runs, so the choice is made by indexing and not with `if`.
    """
    mask, rows = ops.cast(mask, "bool"), ops.shape(mask)[0]
    sentence, position = (ops.arange(size, dtype="int32") for size in ops.shape(source)[:2])
    is_triangle = ops.all(ops.equal(mask, position <= ops.arange(rows, dtype="int32")[:, None]))
    is_causal = ops.logical_and(is_triangle, ops.equal(rows, ops.shape(source)[1]))
    row_for_each_query = ops.logical_or(is_causal, ops.not_equal(rows, ops.shape(source)[0]))
    row = ops.where(row_for_each_query, position[None], sentence[:, None])  # [batch, queries]
    return ops.take(mask, ops.minimum(row, rows - 1), axis=0)[:, None]
