"""Other libraries' private names: each means what we take it to, and only one file uses them."""

import ast

import keras
import numpy as np
import pytest

from kformer.backend import internals
from tests.helpers import ROOT, numpy, tensor


def test_no_other_file_uses_a_private_name_that_it_does_not_define():
    found = set()
    for path in (ROOT / "kformer").rglob("*.py"):
        nodes = list(ast.walk(ast.parse(path.read_text())))
        attributes = [node for node in nodes if isinstance(node, ast.Attribute)]
        known = {node.attr for node in attributes if isinstance(node.ctx, ast.Store)}
        known |= {
            node.name for node in nodes if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
        }
        known |= {"_replace", "_make", "_fields", "_exit"}
        private = {
            node.attr
            for node in attributes
            if node.attr.startswith("_") and not node.attr.endswith("__")
        }
        modules = [node.module or "" for node in nodes if isinstance(node, ast.ImportFrom)]
        if private - known or any(
            module.startswith(("keras.src", "tensorflow.python")) for module in modules
        ):
            found.add(path.name)
    assert found == {"internals.py"}


@pytest.mark.every_backend
def test_a_models_sublayers_and_loss_weights():
    model = keras.Sequential([keras.layers.Dense(1), keras.Sequential([keras.layers.Dense(2)])])
    assert internals.sublayers(model) == model.layers
    model.compile("sgd", "mse", loss_weights=2.0)
    assert internals.loss_weights(model) == 2.0


@pytest.mark.every_backend
def test_adams_weights_and_moments():
    weights, adam = (
        [keras.Variable(np.zeros(n, "float32")) for n in (1, 2)],
        keras.optimizers.Adam(),
    )
    adam.apply([tensor([1.0]), tensor([2.0, 3.0])], weights)
    assert [id(weight) for weight in internals.updated_weights(adam)] == [
        id(weight) for weight in weights
    ]
    assert internals.weight_index(adam, weights[1]) == 1
    np.testing.assert_allclose(
        list(map(numpy, internals.moments(adam, weights[1]))), [[0.2, 0.3], [0.004, 0.009]], 1e-4
    )


def test_the_vocabulary_resource_tokenises_by_itself(tokenizer):
    import keras_nlp

    resource = internals.vocabulary_resource(
        keras_nlp.tokenizers.SentencePieceTokenizer(tokenizer.proto)
    )
    assert resource.tokenize("the baker").numpy().tolist() == tokenizer.encode("the baker")
