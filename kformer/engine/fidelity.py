"""Checks that a model gives the same logits when it is rebuilt, and when it decodes with a cache.

A user may subclass or rewire a model in ways that its config does not record, or that the
key/value cache breaks. Nothing would fail then, and the translations would only be worse. So a
small batch is run both ways.
"""

import numpy as np
from keras import ops
from keras.tree import map_structure

from kformer.backend.compiling import needs_fixed_shapes
from kformer.backend.devices import accelerator_memory
from kformer.backend.internals import all_layers
from kformer.config import PAD
from kformer.fast.model import fast_parts
from kformer.layers.parts import Parts
from kformer.model import Transformer
from kformer.support.messages import KformerError

_SENTENCES = 4
_LENGTH = 6
_LENGTH_WITH_OWN_CODE = 160  # a user's layer may go wrong only beyond a window
_CACHE_PADDING = 3
# Both are shares of the logits' standard deviation.
_EXACT_TOLERANCE = 1e-3  # float32 on a CPU
_ROUNDED_TOLERANCE = 5e-2  # narrower types, and accelerators, which round a product's factors


class Unfaithful(KformerError):
    """A model would give other logits than those that it was trained to give."""


def check_copy(model: Transformer, copy: Transformer) -> None:
    """Raise `Unfaithful` unless a `copy` built from the model's config gives the model's logits."""
    batch = _small_batch(model)
    expected = _logits(model, batch)
    difference = _difference(expected, _logits(copy, batch))
    if difference > _tolerance(model) and model.compute_dtype != copy.compute_dtype:
        narrow = Transformer(copy.config, dtype=model.dtype_policy)  # it rounds as the model does
        narrow.set_weights(copy.get_weights())
        difference = _difference(expected, _logits(narrow, batch))
    if difference > _tolerance(model):
        raise Unfaithful(
            "The model that would be loaded is not this one: its logits differ by "
            f"{difference:.1%}. {why_copy_differs(model, copy)}"
        )


def why_copy_differs(model: Transformer, copy: Transformer) -> str:
    """Return a sentence on what the model has that its config does not record."""
    blocks = [*model.encoder.blocks, *model.decoder.blocks]
    has_usual_parts = model.encoder.parts in (Parts.of(model.config), fast_parts(model.config))
    if len(set(map(id, blocks))) < len(blocks) and not model.config.share_layers:
        cause = "it uses one block in several places, without `share_layers`"
    elif type(model).call is not Transformer.call:
        cause = f"{type(model).__name__} has its own `call`"
    elif not has_usual_parts or type(model.embedding) is not type(copy.embedding):
        cause = "it has its own `parts` or `embedding_class`"
    else:
        cause = (
            "a layer was replaced or shared after it was built, or keeps values that are not "
            "weights"
        )
    return f"The likely cause is that {cause}, which a model's config cannot record."


def check_cache(model: Transformer) -> None:
    """Raise `Unfaithful` unless a cached step gives the whole pass's logits for its position."""
    batch = _small_batch(model)
    difference = _difference(_logits(model, batch)[:, -1], _last_step(model, batch))
    if difference <= _tolerance(model):
        return
    if type(model).call is not Transformer.call:
        cause = (
            f"{type(model).__name__} has its own `call`, and the search uses `encode` and `extend`"
        )
    else:
        cause = (
            "a layer counts positions from 0, or mixes them. The search passes one position at a "
            "time, and `attend` finds it in `seen.query_positions`"
        )
    raise Unfaithful(
        "This model would decode wrongly: with the key/value cache, its logits differ from the "
        f"whole pass's by {difference:.1%}. The likely cause is that {cause}."
    )


def _small_batch(model: Transformer) -> dict[str, np.ndarray]:
    """Return random sources and targets. The last source ends in padding."""
    config = model.config
    packages = {type(layer).__module__.partition(".")[0] for layer in all_layers(model)}
    length = _LENGTH if packages <= {"kformer", "keras"} else _LENGTH_WITH_OWN_CODE
    length = min(length, config.position_limit or length)
    generator = np.random.default_rng(0)
    source, target = generator.integers(1, config.vocab_size, (2, _SENTENCES, length), np.int32)
    source[-1, length // 2 + 1 :] = PAD
    return {"source": source, "target": target}


def _logits(model: Transformer, batch: dict[str, np.ndarray]) -> np.ndarray:
    logits = model(map_structure(ops.convert_to_tensor, batch))
    return ops.convert_to_numpy(ops.cast(logits, "float32"))


def _last_step(model: Transformer, batch: dict[str, np.ndarray]) -> np.ndarray:
    """Return the logits after each target's last token, as a search gets them: `[batch, vocab]`."""
    context = model.encode(ops.convert_to_tensor(batch["source"]))
    target = ops.convert_to_tensor(batch["target"])
    last = target.shape[1] - 1
    cache = model.decoder.empty_cache(_SENTENCES, _CACHE_PADDING if needs_fixed_shapes() else 0)
    _, cache = model.extend(target[:, :last], context, cache, 0)
    logits, _ = model.extend(target[:, last:], context, cache, last)
    return ops.convert_to_numpy(ops.cast(logits, "float32"))[:, 0]


def _difference(expected: np.ndarray, actual: np.ndarray) -> float:
    """Return the root mean square of the error, as a share of the logits' standard deviation.

    Logits that are not finite give 0, since saving and searching have their own messages for those.
    """
    if expected.shape != actual.shape:
        return 1.0
    if not (np.isfinite(expected).all() and np.isfinite(actual).all()):
        return 0.0
    error = np.sqrt(np.mean(np.square(expected - actual, dtype=np.float64)))
    return float(error / max(expected.std(dtype=np.float64), 1e-3))


def _tolerance(model: Transformer) -> float:
    is_float32 = all(layer.dtype_policy.name == "float32" for layer in all_layers(model))
    return _EXACT_TOLERANCE if is_float32 and not accelerator_memory() else _ROUNDED_TOLERANCE
