"""What was stored in each format must open whole. `run-v1` is four steps of a tiny run, and is never written again."""

import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

import kformer
from kformer.training.run import checkpoints
from tests.helpers import COLAB_PYTHON, serve, weights_of

HERE = Path(__file__).parent
STORED = json.loads((HERE / "run-v1.json").read_text())  # its pairs, and what the version that wrote it computed


def test_a_version_1_model_gives_the_same_logits():
    translator = kformer.load(HERE / "run-v1/checkpoints/step-4")
    ids = np.array([translator.tokenizer.encode(STORED["pairs"][0][0])])
    np.testing.assert_allclose(translator.model({"source": ids, "target": ids})[0, -1, :8], STORED["logits"], atol=1e-5)


def test_a_version_1_checkpoint_resumes_to_the_same_weights(tmp_path):
    run = shutil.copytree(HERE / "run-v1", tmp_path / "run")
    kformer.train(STORED["pairs"], out=run, resume=True, steps=6)
    weights = weights_of(checkpoints.path_of(run, 6))
    np.testing.assert_allclose(weights[:: len(weights) // 20], STORED["weights_at_step_6"], atol=1e-4)


@pytest.mark.slow
def test_colabs_versions_open_it_too_and_write_what_the_newest_open(tmp_path):
    if not COLAB_PYTHON.exists():
        pytest.skip("`make test-all` installs Colab's versions")
    run = shutil.copytree(HERE / "run-v1", tmp_path / "run")
    code = f"import kformer as k; k.train({STORED['pairs']}, out='run', resume=True, steps=6); k.export('run', 'out')"
    subprocess.run([COLAB_PYTHON, "-c", code], cwd=tmp_path, check=True)
    weights = weights_of(checkpoints.path_of(run, 6))
    np.testing.assert_allclose(weights[:: len(weights) // 20], STORED["weights_at_step_6"], atol=1e-4)
    assert serve(tmp_path / "out/1", ["the"])["translation"] == kformer.load(run).translate(["the"])
