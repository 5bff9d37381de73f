import json

import numpy as np
import pytest

from tests.helpers import HELD_OUT, TRAINING, python, serve, weights_of

pytestmark = [pytest.mark.slow, pytest.mark.parametrize("backend", ["jax", "torch"])]

TEXTS = [source for source, _ in HELD_OUT] + ["", "🙂", "the baker " * 12]


def test_one_folder_translates_alike_on_every_backend_and_in_the_export(backend, trained, translator, exported):
    code = f"""
import json, kformer
print(json.dumps([(r.translation, r.score) for r in kformer.load({str(trained)!r}).search({TEXTS!r})]))
"""
    translations, scores = zip(*json.loads(python("-c", code, env={"KERAS_BACKEND": backend})[0]), strict=True)
    served = serve(exported, TEXTS)
    assert list(translations) == translator.translate(TEXTS) == served["translation"]
    np.testing.assert_allclose(scores, served["score"], atol=1e-3)


def test_training_needs_no_tensorflow_and_its_model_exports(backend, tmp_path):
    code = """
import sys, kformer
from tests.helpers import TINY, TRAINING
translator = kformer.train(TRAINING[:300], out="model", steps=30, settings=TINY | {"training.tensorboard": True})
print(translator.translate(TRAINING[0][0]))
print(kformer.export("model", "serving"))
assert "tensorflow" not in sys.modules
"""
    translation, version = python("-c", code, env={"KERAS_BACKEND": backend}, cwd=tmp_path)[0].splitlines()
    assert version == "serving/1"
    assert serve(tmp_path / version, [TRAINING[0][0]])["translation"] == [translation]


def test_every_backend_takes_the_same_steps(backend, trained, tmp_path):
    code = """
import sys, keras, kformer
from tests.helpers import TRAINING
translator = kformer.load(sys.argv[1])
translator.model.compile(keras.optimizers.SGD(0.1), kformer.SmoothedCrossEntropy())
translator.model.fit(kformer.batches(TRAINING[:20], translator.tokenizer), epochs=4, shuffle=False, verbose=0)
kformer.save(translator.model, translator.tokenizer, sys.argv[2])
"""
    for name in ("tensorflow", backend):
        python("-c", code, trained, tmp_path / name, env={"KERAS_BACKEND": name})
    assert np.abs(weights_of(tmp_path / backend) - weights_of(trained)).max() > 1e-3
    np.testing.assert_allclose(weights_of(tmp_path / backend), weights_of(tmp_path / "tensorflow"), atol=1e-4)
