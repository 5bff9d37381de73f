import json

import numpy as np
import pytest

from tests.conftest import made_once
from tests.helpers import (
    HELD_OUT,
    TINY,
    TRAINING,
    python,
    serve,
    set_flags,
    weights_of,
    write_corpus,
)

pytestmark = [pytest.mark.slow, pytest.mark.parametrize("backend", ["jax", "torch"])]

TEXTS = [source for source, _ in HELD_OUT] + ["", "🙂", "the baker " * 12]


def test_one_folder_translates_alike_on_every_backend_and_in_the_export(
    backend, trained, translator, exported
):
    code = f"""
import json, kformer
results = kformer.load({str(trained)!r}).search({TEXTS!r})
print(json.dumps([(r.translation, r.score) for r in results]))
"""
    translations, scores = zip(
        *json.loads(python("-c", code, env={"KERAS_BACKEND": backend})[0]), strict=True
    )
    served = serve(exported, TEXTS)
    assert list(translations) == translator.translate(TEXTS) == served["translation"]
    np.testing.assert_allclose(scores, served["score"], atol=1e-3)


def test_training_needs_no_tensorflow_and_its_model_exports(backend, tmp_path):
    code = f"""
import sys, kformer
from kformer.cli.main import app
app(standalone_mode=False)
print(kformer.load("model").translate({TRAINING[0][0]!r}))
print(kformer.export("model", "serving"))
assert "tensorflow" not in sys.modules
"""
    corpus = write_corpus(tmp_path, TRAINING[:300])
    flags = set_flags(TINY | {"training.tensorboard": True, "data.held_out": 2})
    command = ["train", *corpus, "--out", "model", "--steps", 30, "--backend", backend, *flags]
    out, err = python("-c", code, *command, cwd=tmp_path)
    translation, version = out.splitlines()
    assert f"with {backend} on" in err
    assert version == "serving/1"
    assert serve(tmp_path / version, [TRAINING[0][0]])["translation"] == [translation]


def after_four_steps(trained, backend, tmp_path_factory):
    """Return the weights that four steps of plain descent on this backend lead to."""
    code = """
import sys, keras, kformer
from tests.helpers import TRAINING
translator = kformer.load(sys.argv[1])
translator.model.compile(keras.optimizers.SGD(0.1), kformer.SmoothedCrossEntropy())
batches = kformer.batches(TRAINING[:20], translator.tokenizer)
translator.model.fit(batches, epochs=4, shuffle=False, verbose=0)
kformer.save(translator.model, translator.tokenizer, sys.argv[2])
"""

    def fit(out):
        python("-c", code, trained, out, env={"KERAS_BACKEND": backend})

    return weights_of(made_once(tmp_path_factory, f"four-steps-on-{backend}", fit))


def test_every_backend_takes_the_same_steps(backend, trained, tmp_path_factory):
    found = after_four_steps(trained, backend, tmp_path_factory)
    expected = after_four_steps(trained, "tensorflow", tmp_path_factory)
    assert np.abs(found - weights_of(trained)).max() > 1e-3
    np.testing.assert_allclose(found, expected, atol=1e-4)
