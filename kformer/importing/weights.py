"""Building a `Transformer` from a plan, and copying a checkpoint's tensors into it."""

import re

import keras
import numpy as np

from kformer.backend.configured import seeded
from kformer.backend.devices import grow_gpu_memory
from kformer.config import ModelConfig
from kformer.importing.family import Plan
from kformer.importing.tensors import Tensors
from kformer.model import Transformer
from kformer.support.messages import warn

_OUTPUT_TABLE = "lm_head.weight"
_OUTPUT_BIAS = "final_logits_bias"
_BLOCK_NUMBER = r"\.\d+\."
# Old T5 files have one table of relative positions that is unused.
_IN_A_BLOCK = re.compile(rf"{_BLOCK_NUMBER}(?!.*relative_attention_bias)")


class MismatchError(Exception):
    """The tensors do not fit the checkpoint's own config. The message follows "The weights"."""


def build_model(plan: Plan, tensors: Tensors) -> Transformer:
    """Return the planned model with the checkpoint's weights, or raise `MismatchError`."""
    input_table = _input_table(plan, tensors)
    output_table = tensors.get(_OUTPUT_TABLE, input_table)
    config = plan.config
    if np.array_equal(output_table, input_table):
        config = config.model_copy(update={"tie": "all"})
    _refuse_oversized_config(config, tensors)
    _refuse_extra_layers(plan, tensors)

    grow_gpu_memory()
    with seeded(0):  # these weights are replaced, so they need not use up the caller's `random`
        model = Transformer(config, dtype="float32")

    output_bias = tensors.get(_OUTPUT_BIAS, np.zeros(len(input_table))).ravel()
    indexed_by_id = {
        "embedding/table": input_table,
        "embedding/output_table": output_table,
        "embedding/bias": output_bias,
    }
    for weight in model.weights:
        if weight.path in indexed_by_id:
            value = _in_our_order(indexed_by_id[weight.path], plan)
        else:
            value = _layer_weight(weight.path, plan, tensors)
        _assign(weight, value)
    return model


def _input_table(plan: Plan, tensors: Tensors) -> np.ndarray:
    """Return the input embedding. The output's table stands in for one that is missing."""
    for name in plan.embedding_names:
        if name in tensors:
            return tensors[name]
    table = _tensor(tensors, _OUTPUT_TABLE)
    warn(
        f"the embedding is stored only as {_OUTPUT_TABLE}, which is wrong in some published "
        "files; try a sentence"
    )
    return table


def _refuse_oversized_config(config: ModelConfig, tensors: Tensors) -> None:
    """Refuse a config whose matrices are far larger than any tensor. It would be slow to build."""
    d_k, _ = config.head_sizes
    widest = max(config.vocab_size, config.d_ff, config.heads * d_k)
    largest_tensor = max(tensor.size for tensor in tensors.values())
    if widest * config.d_model > 2 * largest_tensor:
        raise MismatchError("are smaller than its config.json and its vocabulary say")


def _refuse_extra_layers(plan: Plan, tensors: Tensors) -> None:
    """Refuse tensors of a block that the model would not use."""
    planned = {name for names in plan.layer_names.values() for name in names}
    extra = []
    for name in tensors:
        layer, _, _ = name.rpartition(".")
        if _IN_A_BLOCK.search(name) and layer not in planned:
            extra.append(name)
    if extra:
        raise MismatchError(f"hold {min(extra)}, for which its config.json has no place")


def _in_our_order(table: np.ndarray, plan: Plan) -> np.ndarray:
    """Return a table that is indexed by the checkpoint's ids as one that is indexed by ours."""
    if not table.ndim or min(plan.their_ids) < 0 or max(plan.their_ids) >= len(table):
        raise MismatchError("lack some ids of its vocabulary")
    return table[plan.their_ids]


def _layer_weight(path: str, plan: Plan, tensors: Tensors) -> np.ndarray:
    """Return the value for the weight at `path`.

    PyTorch stores a kernel as `[outputs, inputs]`, and calls a norm's gain its weight.
    """
    layer, _, kind = path.rpartition("/")
    their_kind = "bias" if kind in ("bias", "beta") else "weight"
    parts = [_tensor(tensors, f"{name}.{their_kind}") for name in plan.layer_names[layer]]
    if len({part.shape for part in parts}) > 1:
        raise MismatchError(f"have halves of different shapes for {path}")
    joined = np.concatenate(parts) if len(parts) > 1 else parts[0]
    return joined.T if kind == "kernel" else joined


def _tensor(tensors: Tensors, name: str) -> np.ndarray:
    if name not in tensors:
        raise MismatchError(f"lack {name}")
    return tensors[name]


def _assign(weight: keras.Variable, value: np.ndarray) -> None:
    """Give a weight its value in float32, unless that has another shape or is not finite."""
    if value.shape != tuple(weight.shape):
        raise MismatchError(
            f"give {weight.path} the shape {value.shape}, where its config.json says {weight.shape}"
        )
    value = np.ascontiguousarray(value, np.float32)
    if not np.isfinite(value).all():
        raise MismatchError(f"hold NaN or infinity for {weight.path}")
    weight.assign(value)
