"""Tracing the steps of a translation, as a SavedModel's are traced, and converting them."""

import re
import tempfile
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel
from tensorflow.lite.python.convert_phase import ConverterError

from kformer.config import ModelConfig
from kformer.engine.on_keras import STEPS
from kformer.engine.on_litert import SIGNATURES
from kformer.exporting.litert import flat_file
from kformer.exporting.litert.model import for_litert
from kformer.exporting.litert.quantise import quantise
from kformer.exporting.litert.rewriting import rewrite
from kformer.fast.decode import FastTask
from kformer.fast.kernels import usual_kernels
from kformer.protection.search.parts import Step
from kformer.storage.model_folder import Stored
from kformer.support.messages import KformerError

_SETTING_TYPES = {"n_best": tf.int32, "beam_margin": tf.float32}


def to_tflite(stored: Stored, int8: bool) -> bytes:
    """Return the content of a model's `.tflite` file."""
    _check_size(stored, int8)
    stored = for_litert(stored)
    config = stored.model.config
    with usual_kernels():
        signatures: dict[str, Any] = {step: _traced(stored, step) for step in SIGNATURES}
    try:
        content = converted(signatures, [weight.value for weight in stored.model.weights])
    except ConverterError as error:
        lacking = sorted(set(re.findall(r"'tf\.(\w+)' op", str(error))))
        problem = f"it has no builtin form of {', '.join(lacking)}"
        raise refusal(config, problem if lacking else "its converter failed") from error
    model = flat_file.read(content)
    if int8:
        quantise(model, config)
    return flat_file.write(model)


def converted(signatures: dict[str, Any], variables: list[tf.Variable]) -> bytes:
    """Return traced functions as a file with builtin operations only, by way of a SavedModel."""
    module = tf.Module()
    module.weights = variables
    with tempfile.TemporaryDirectory() as folder:
        tf.saved_model.save(module, folder, signatures)
        path = Path(folder, "saved_model.pb")
        saved = SavedModel.FromString(path.read_bytes())
        rewrite(saved.meta_graphs[0].graph_def)
        path.write_bytes(saved.SerializeToString())
        return tf.lite.TFLiteConverter.from_saved_model(folder).convert()


def refusal(config: ModelConfig, problem: str) -> KformerError:
    """Return the error for a model that LiteRT cannot take. It names the user's own parts."""
    parts = [f"model.{setting} = {name!r}" for setting, name in config.own_parts.items()]
    return KformerError(
        f"LiteRT cannot run {' or '.join(parts) or 'this model'}: {problem}. "
        "Nothing was exported; export a SavedModel instead."
    )


def _check_size(stored: Stored, int8: bool) -> None:
    size = stored.model.count_params() * (1 if int8 else 4)
    if size > flat_file.LARGEST:
        advice = "export a SavedModel" if int8 else "add --int8"
        raise KformerError(
            f"This model would take {size / 1e9:.1f} GB, and a .tflite file holds "
            f"{flat_file.LARGEST / 1e9} GB; {advice}."
        )


def _traced(stored: Stored, step: Step) -> Any:
    """Return the graph of a step, with the inputs and outputs that its signature names."""
    signature = SIGNATURES[step]

    def run(**inputs: tf.Tensor) -> dict[str, tf.Tensor]:
        config = stored.decoding
        if "beam_margin" in inputs:
            config = config.model_copy(update={"beam_margin": inputs["beam_margin"]})
        task = FastTask(stored.model, stored.tokenizer, config, inputs.get("n_best", 1))
        # The converter makes constants only of the weights that are read outside every loop.
        weights = [(weight, tf.identity(weight.value)) for weight in stored.model.weights]
        with keras.StatelessScope(weights):
            results = STEPS[step](task, *(inputs[name] for name in signature.ids))
        return dict(zip(signature.outputs, tf.nest.flatten(results), strict=True))

    specs = {name: tf.TensorSpec((None, None), tf.int32, name) for name in signature.ids}
    for name in signature.settings:
        specs[name] = tf.TensorSpec((), _SETTING_TYPES[name], name)
    return tf.function(run, autograph=False).get_concrete_function(**specs)
