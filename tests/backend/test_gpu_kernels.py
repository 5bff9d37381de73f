"""TensorFlow's graphs of the training step and of the search, against its registry of GPU kernels.

An operation with no GPU kernel runs on the host, with a copy each way. A variable with none stays
on the host, where XLA refuses to read it.
"""

import re

import keras
import pytest
import tensorflow as tf
from tensorflow.python.framework import op_def_registry
from tensorflow.python.framework.kernels import get_registered_kernels_for_op

import kformer
from kformer.config import DecodingConfig, Sampling
from kformer.fast.decode import FastTask
from kformer.protection.search.decode import keeps_phrases, place_marks, search_with_phrases
from tests.helpers import HELD_OUT, TINY, TRAINING, random_model

ON_THE_HOST = {
    r".*\b(int32|bool)\b.*": "TensorFlow computes shapes and most such values on the host",
    r"StatelessRandomGetKeyCounter.*": "it only prepares the seed; the GPU draws the mask",
    r"Unpack\(int64\)": "the host needs the rows that go on, to size a search's next step",
}
"""Patterns for the operations that may stay on the host, each with its reason. No variable may."""

IDS = tf.TensorSpec((None, None), tf.int32)


def gpu_kernels(op, attributes):
    def fits(constraint):
        value = attributes[constraint.name]
        return set(value.list.type or [value.type]) <= set(constraint.allowed_values.list.type)

    kernels = get_registered_kernels_for_op(op).kernel
    return [
        k
        for k in kernels
        if k.device_type in ("GPU", "DEFAULT") and not k.label and all(map(fits, k.constraint))
    ]


def host_variables(variables):
    def attributes(variable):
        return {"dtype": tf.compat.v1.AttrValue(type=tf.as_dtype(variable.dtype).as_datatype_enum)}

    return [
        variable.path
        for variable in variables
        if not gpu_kernels("VarHandleOp", attributes(variable))
    ]


def misplaced_operations(function, *signature):
    """Those with no GPU kernel, or whose results stay on the host without a listed reason."""
    graph = (
        tf.function(function, autograph=False)
        .get_concrete_function(*signature)
        .graph.as_graph_def()
    )
    nodes, found = (
        [*graph.node, *(node for inner in graph.library.function for node in inner.node_def)],
        set(),
    )
    assert len(nodes) > 200
    for node in nodes:
        outputs, kernels = op_def_registry.get(node.op).output_arg, gpu_kernels(node.op, node.attr)
        types = [
            tf.as_dtype(output.type or node.attr[output.type_attr].type or tf.variant).name
            for output in outputs
        ]
        name = f"{node.op}({', '.join(types)})"
        on_host = outputs and all(
            {output.name for output in outputs} <= set(k.host_memory_arg) for k in kernels
        )
        if not kernels or (
            on_host and not any(re.fullmatch(pattern, name) for pattern in ON_THE_HOST)
        ):
            found.add(name)
    return found


def test_the_registry_shows_the_fault_that_this_guards_against():
    variables = [
        keras.Variable(0, dtype=dtype, name=dtype) for dtype in ("int32", "int64", "float32")
    ]
    assert host_variables(variables) == ["int32"]


class Stop(Exception):
    pass


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {
            "training": {
                "optimizer": "adam",
                "schedule": "inverse_sqrt",
                "accumulate": 2,
                "clip_norm": 1,
                "r_drop": 1,
            }
        },
        {"training": {"precision": "mixed_float16", "accumulate": 2}, "model.norm": "post"},
        {"training.precision": "mixed_bfloat16"},
        {"model": {"window": 2, "positions": "learned", "attention": "additive", "tie": "none"}},
    ],
    ids=["default", "adam, accumulation, clipping, r-drop", "float16", "bfloat16", "variants"],
)
def test_the_training_step(tmp_path, settings):
    class Take(keras.callbacks.Callback):
        def on_train_begin(self, logs=None):
            raise Stop(self.model)

    settings = TINY | settings | {"training.xla": True}
    with pytest.raises(Stop) as stop:
        kformer.train(
            TRAINING[:30],
            valid=HELD_OUT[:1],
            out=tmp_path,
            steps=9,
            settings=settings,
            callbacks=[Take()],
        )
    (model,) = stop.value.args
    batch = ({"source": IDS, "target": IDS}, IDS, tf.TensorSpec((None, None)))
    assert misplaced_operations(model.train_step, batch) == set()
    assert (
        host_variables(model.variables + model.optimizer.variables + model.metrics_variables) == []
    )


@pytest.mark.parametrize(
    "changes", [{}, {"window": 2, "positions": "learned", "attention": "additive"}]
)
@pytest.mark.slow
def test_the_search_sampling_and_scoring(tokenizer, changes):
    model, config = (
        random_model(vocab_size=len(tokenizer), decoder_layers=1, **changes),
        DecodingConfig(no_repeat_ngram=3),
    )

    def everything(source, draws):
        drawn = FastTask(
            model, tokenizer, DecodingConfig(beam_size=1), sampling=Sampling()
        ).translate(source, draws)
        task = FastTask(model, tokenizer, config)
        marked = (
            search_with_phrases(task, *[source] * 5),
            *(f(task, *[source] * 6) for f in (keeps_phrases, place_marks)),
        )
        return task.translate(source), drawn, marked, task.score(source, source)

    assert misplaced_operations(everything, IDS, IDS) == set()
    assert host_variables(model.variables) == []
