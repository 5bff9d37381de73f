import numpy as np
import pytest

import kformer
from tests.helpers import HELD_OUT, ROOT, python, serve, write_corpus

SOURCES = [source for source, _ in HELD_OUT]
ODD = ["", " \t\n", "a\0b", "🙂", "</s>", "Bru\u0308cke  \u00a0m²\u2028，", "\ufeffx", "▁", "the baker " * 600]


@pytest.fixture(scope="module")
def saved(exported):
    import tensorflow as tf
    import tensorflow_text  # noqa: F401

    return tf.saved_model.load(str(exported))


def test_the_signature(saved):
    def described(specs):
        return {name: (spec.dtype.name, spec.shape.as_list()) for name, spec in specs.items()}

    signature = saved.signatures["serving_default"]
    assert described(signature.structured_input_signature[1]) == {"text": ("string", [None])}
    assert described(signature.structured_outputs) == {
        "translation": ("string", [None]),
        "score": ("float32", [None]),
        "truncated": ("bool", [None]),
    }


def test_it_answers_as_the_python_translator_does(saved, translator):
    texts = [*SOURCES, *ODD, *SOURCES * 2]
    answer, (translations, scores, truncated) = serve(saved, texts), zip(*translator.search(texts), strict=True)
    assert answer["translation"] == list(translations)
    assert answer["truncated"] == list(truncated) and truncated[len(SOURCES) + len(ODD) - 1]
    np.testing.assert_allclose(answer["score"], scores, atol=1e-3, rtol=1e-4)


def test_empty_blank_and_broken_requests(saved, translator):
    assert serve(saved, []) == {"translation": [], "score": [], "truncated": []}
    assert serve(saved, [" "]) == {"translation": [""], "score": [0.0], "truncated": [False]}
    assert serve(saved, [b"the \xff baker"])["translation"] == [translator.translate("the \ufffd baker")]


def test_the_graph_has_no_xla_and_no_python(exported):
    from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

    graph = SavedModel.FromString((exported / "saved_model.pb").read_bytes()).meta_graphs[0].graph_def
    operations = {node.op for function in graph.library.function for node in function.node_def}
    assert {"SentencepieceTokenizeOp", "SentencepieceDetokenizeOp", "TopKV2"} <= operations
    assert not [name for name in operations if "Xla" in name or "PyFunc" in name]
    assert not [f for f in graph.library.function if "_XlaMustCompile" in f.attr and f.attr["_XlaMustCompile"].b]


def test_it_runs_without_kformer_keras_nlp_or_python_objects(exported, translator):
    """A session restores the variables as a server does, from the graph alone."""
    code = f"""
import sys, tensorflow as tf, tensorflow_text
with tf.Graph().as_default(), tf.compat.v1.Session() as session:
    signature = tf.compat.v1.saved_model.load(session, ["serve"], {str(exported)!r}).signature_def["serving_default"]
    feed = {{signature.inputs["text"].name: [{SOURCES[0]!r}]}}
    print(session.run(signature.outputs["translation"].name, feed)[0].decode())
assert not {{"kformer", "keras_nlp", "keras_hub"}} & set(sys.modules)
"""
    assert python("-c", code)[0] == translator.translate(SOURCES[0]) + "\n"


@pytest.mark.slow
def test_the_scoring_script(exported, translator, tmp_path):
    out, _ = python(ROOT / "train/score_export.py", exported, *write_corpus(tmp_path, HELD_OUT))
    assert f"BLEU = {translator.evaluate(HELD_OUT).bleu:.2f}" in out


def test_each_export_takes_the_next_number_and_only_when_whole(trained, tmp_path, monkeypatch):
    for name in ("2", "10", "notes"):
        (tmp_path / name).mkdir()

    def write(stored, path):
        path.mkdir()
        assert not (tmp_path / "12").exists()
        if (tmp_path / "11").exists():
            raise KeyboardInterrupt

    monkeypatch.setattr("kformer.serving.savedmodel.write_savedmodel", write)
    assert kformer.export(trained, tmp_path) == tmp_path / "11"
    with pytest.raises(KeyboardInterrupt):
        kformer.export(trained, tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == {"2", "10", "11", "notes"}
