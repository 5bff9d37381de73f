import random
import runpy
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import kformer
from kformer.config import END, DecodingConfig
from kformer.fast.decode import FastTask
from tests.helpers import HELD_OUT, ODD, PATIENCE, ROOT, python, random_model, serve, write_corpus
from tests.marked_text import check, sample

SOURCES = [source for source, _ in HELD_OUT]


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


def assert_same(answer, results):
    assert answer["translation"] == [result.translation for result in results]
    assert answer["truncated"] == [result.truncated for result in results]
    np.testing.assert_allclose(
        answer["score"], [result.score for result in results], atol=1e-3, rtol=1e-4
    )


def test_it_answers_as_the_python_translator_does(saved, translator):
    texts = [*SOURCES, *ODD, *SOURCES * 2]
    assert_same(answer := serve(saved, texts), translator.search(texts))
    assert answer["truncated"][len(SOURCES) + len(ODD) - 1]
    assert [text.count("\n") for text in answer["translation"]] == [
        text.count("\n") for text in texts
    ]


def test_its_n_best_and_scores_are_pythons_too(saved, translator):
    texts = [*SOURCES[:10], *ODD]
    answer = serve(saved, texts, "n_best")
    for row, results in enumerate(translator.n_best(texts, 4)):
        assert_same({name: column[row][: len(results)] for name, column in answer.items()}, results)
        assert all(score <= -1e9 for score in answer["score"][row][len(results) :])
    sources, targets = (
        [*texts, *ODD, "a"],
        [*translator.translate(texts), *reversed(ODD), "🙂" * 300],
    )
    answer = serve(saved, signature="score", source=sources, target=targets)
    np.testing.assert_allclose(
        answer["score"], translator.score(sources, targets), atol=1e-3, rtol=1e-4
    )
    assert answer["truncated"] == [
        max(len(a), len(b)) > 16_384 for a, b in zip(sources, targets[:-1], strict=False)
    ] + [True]
    assert serve(saved, signature="score", source=[], target=[]) == {"score": [], "truncated": []}
    assert serve(saved, [], "n_best")["translation"] == []


def test_spans_and_tags_come_back_as_in_python(saved, translator):
    generator = random.Random(0)
    sources = [sample(generator) for _ in range(30)]
    texts = [source.text for source in sources] + [
        "THE BAKER SELLS <b>%s</b>.",
        "***",
        "<p>the</p> <p>25,000</p>",
    ]
    assert_same(answer := serve(saved, texts), translator.search(texts))
    for source, translation in zip(sources, answer["translation"], strict=False):
        check(source, translation)
    answer = serve(saved, texts[:4], "n_best")
    for row, results in enumerate(translator.n_best(texts[:4], 4)):
        assert_same({name: column[row][: len(results)] for name, column in answer.items()}, results)


def test_many_requests_at_once_are_all_answered(saved, translator):
    """With more requests than threads, a search that waited for a thread would never end."""
    requests = [
        [*SOURCES[i : i + i % 3], f"{SOURCES[i]} %s" if i % 4 else SOURCES[i]] for i in range(48)
    ]
    with ThreadPoolExecutor(24) as pool:
        answers = pool.map(lambda texts: serve(saved, texts), requests, timeout=PATIENCE)
        for texts, answer in zip(requests, answers, strict=True):
            assert_same(answer, translator.search(texts))


def test_empty_blank_and_broken_requests(saved, translator):
    assert serve(saved, []) == {"translation": [], "score": [], "truncated": []}
    assert serve(saved, [" "]) == {"translation": [""], "score": [0.0], "truncated": [False]}
    assert serve(saved, [b"the \xff baker"])["translation"] == [
        translator.translate("the \ufffd baker")
    ]


def operations_not_allowed(exported):
    """Each on the list is in TF Serving's stock binary. None is XLA's or Python's."""
    from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

    graph = (
        SavedModel.FromString((exported / "saved_model.pb").read_bytes()).meta_graphs[0].graph_def
    )
    nodes = [
        *graph.node,
        *(node for function in graph.library.function for node in function.node_def),
    ]
    assert not [
        f
        for f in graph.library.function
        if "_XlaMustCompile" in f.attr and f.attr["_XlaMustCompile"].b
    ]
    return {node.op for node in nodes} - set(
        Path(__file__).with_name("allowed_ops.txt").read_text().split()
    )


def test_the_graph_keeps_to_the_allowed_operations(exported):
    assert not operations_not_allowed(exported)


@pytest.mark.slow
def test_an_export_that_differs_from_python_gets_no_number(
    trained, exported, tmp_path, monkeypatch
):
    def copy_the_shared_export(stored, path, glossary):
        shutil.copytree(exported, path, ignore=shutil.ignore_patterns("assets.extra"))

    monkeypatch.setattr("kformer.exporting.savedmodel.write_savedmodel", copy_the_shared_export)
    monkeypatch.setattr("kformer.translator.write_row", lambda *_: "something else")
    with pytest.raises(kformer.KformerError, match=r"Python as 'something else'.*discarded"):
        kformer.export(trained, tmp_path)
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_the_export_script_holds_back_a_poor_model(trained, tmp_path, monkeypatch, capsys):
    def run_script(pairs):
        arguments = [
            trained,
            tmp_path / "out",
            "--valid",
            *write_corpus(tmp_path, pairs),
            "--min-bleu",
            50,
        ]
        monkeypatch.setattr(sys, "argv", ["export_model.py", *map(str, arguments)])
        runpy.run_path(str(ROOT / "export/export_model.py"), run_name="__main__")

    monkeypatch.setattr(
        "kformer.exporting.versions._write_savedmodel", lambda stored, path, *_: path.mkdir()
    )
    with pytest.raises(SystemExit, match="below 50"):
        run_script([(SOURCES[0], "Nein")])
    assert not (tmp_path / "out").exists()
    run_script(HELD_OUT)
    assert capsys.readouterr().out == f"{tmp_path}/out/1\n"


@pytest.mark.slow
def test_the_scoring_script(exported, translator, tmp_path):
    out, _ = python(ROOT / "train/score_export.py", exported, *write_corpus(tmp_path, HELD_OUT))
    assert f"BLEU = {translator.evaluate(HELD_OUT).bleu:.2f}" in out


def test_a_greedy_search_can_be_traced_for_any_number_of_translations(tokenizer):
    """A beam of 1 broadcasts, so its shapes are the first to lose their static size."""
    import tensorflow as tf

    model, config = (
        random_model(vocab_size=len(tokenizer)),
        DecodingConfig(beam_size=1, extra_length=2),
    )
    source, signature = (
        np.array([[300, END]], "int32"),
        [tf.TensorSpec((None, None), "int32"), tf.TensorSpec((), "int32")],
    )
    search = tf.function(
        lambda ids, n: FastTask(model, tokenizer, config, n_best=n).translate(ids),
        signature,
        autograph=False,
    )
    np.testing.assert_array_equal(
        search(source, 1).ids,
        FastTask(model, tokenizer, config).translate(tf.constant(source)).ids,
    )


def test_each_export_takes_the_next_number_and_only_when_whole(trained, tmp_path, monkeypatch):
    for name in ("2", "10", "notes"):
        (tmp_path / name).mkdir()

    def write(stored, path, *_):
        path.mkdir()
        assert not (tmp_path / "12").exists()
        if (tmp_path / "11").exists():
            raise KeyboardInterrupt

    monkeypatch.setattr("kformer.exporting.versions._write_savedmodel", write)
    assert kformer.export(trained, tmp_path) == tmp_path / "11"
    with pytest.raises(KeyboardInterrupt):
        kformer.export(trained, tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == {"2", "10", "11", "notes"}


@pytest.mark.parametrize(
    "fault", ["tf.load_op_library('no_such_symbol.so')", "raise ImportError('undefined symbol')"]
)
def test_a_tensorflow_text_that_does_not_load_is_named_with_both_versions(
    trained, tmp_path, monkeypatch, fault
):
    import tensorflow as tf

    (tmp_path / "tensorflow_text.py").write_text(f"import tensorflow as tf\n{fault}\n")
    (tmp_path / "tensorflow_text-2.11.0.dist-info").mkdir()
    (tmp_path / "tensorflow_text-2.11.0.dist-info/METADATA").write_text(
        "Name: tensorflow-text\nVersion: 2.11.0\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "tensorflow_text", raising=False)
    fix = f"tensorflow-text=={tf.__version__.rpartition('.')[0]}"
    with pytest.raises(
        kformer.KformerError,
        match=f"tensorflow-text 2.11.0 .* TensorFlow {tf.__version__}; .*{fix}",
    ):
        kformer.export(trained, tmp_path / "serving")


def test_the_child_that_exports_for_another_backend_sees_no_gpu(trained, tmp_path, monkeypatch):
    (child := tmp_path / "python").write_text('#!/bin/sh\necho "gpus=$CUDA_VISIBLE_DEVICES"\n')
    child.chmod(0o755)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    monkeypatch.setattr("sys.executable", str(child))
    monkeypatch.setattr("keras.backend.backend", lambda: "jax")
    assert kformer.export(trained, tmp_path / "serving") == Path("gpus=")
