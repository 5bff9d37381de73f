import json

import numpy as np
import pytest

from tests.helpers import HELD_OUT, TRAINING, python, serve

pytestmark = [pytest.mark.slow, pytest.mark.parametrize("backend", ["jax", "torch"])]

TEXTS = [source for source, _ in HELD_OUT] + ["", "🙂", "the baker " * 12]


def test_one_folder_translates_alike_on_every_backend_and_in_the_export(backend, trained, translator, exported):
    code = f"import json, kformer; print(json.dumps(kformer.load({str(trained)!r}).search({TEXTS!r})))"
    translations, scores, _ = zip(*json.loads(python("-c", code, env={"KERAS_BACKEND": backend})[0]), strict=True)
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
