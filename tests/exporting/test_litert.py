"""The light export, against the Keras model that it was made from."""

import json
import shutil
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import keras
import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter
from ai_edge_litert.tools import flatbuffer_utils

import kformer
from kformer.protection.glossary import Glossary, joined
from tests import own_parts
from tests.conftest import made_once
from tests.helpers import (
    HELD_OUT,
    LATER,
    ODD,
    ROOT,
    TRAINING,
    numpy,
    python,
    random_model,
    write_corpus,
)
from tests.serving.servers import preview

SOURCES = [source for source, _ in HELD_OUT[:40]]
TERMS = {"baker": "Zuckerbäcker"}
MARKED = [
    "the <b>baker</b> sells %s",
    "<i>the <b>old</b> baker</i> sells {count} apples<br/> at https://example.org/a",
    "the baker sells 12,500 apples to %1$s and %2$d",
]


@pytest.fixture(scope="module")
def light(trained, tmp_path_factory):
    """An export in float32, with a glossary inside."""

    def make(out):
        kformer.export(trained, out, format="litert", glossary=TERMS)

    return made_once(tmp_path_factory, "light", make) / "1"


@pytest.fixture(scope="module")
def light_int8(trained, tmp_path_factory):
    def make(out):
        kformer.export(trained, out, format="litert", int8=True)

    return made_once(tmp_path_factory, "light-int8", make) / "1"


def assert_same(results, expected):
    assert [result.translation for result in results] == [each.translation for each in expected]
    assert [result.faults for result in results] == [each.faults for each in expected]
    assert [result.truncated for result in results] == [each.truncated for each in expected]
    for name in ("score", "confidence"):
        np.testing.assert_allclose(
            [getattr(result, name) for result in results],
            [getattr(each, name) for each in expected],
            rtol=1e-3,
            atol=1e-3,
        )


def operations_of(model):
    names = {number: name for name, number in vars(schema.BuiltinOperator).items()}
    return {names[code.builtinCode] for code in model.operatorCodes}


@pytest.mark.slow
def test_in_float32_it_answers_as_the_model_does(light, translator):
    exported = kformer.load(light)
    assert type(exported) is kformer.Translator
    texts = [*SOURCES, *MARKED, *ODD]
    results = exported.search(texts)
    assert_same(results, translator.search(texts, glossary=TERMS))
    assert "Zuckerbäcker" in results[len(SOURCES)].translation

    assert_same([exported.search([text])[0] for text in MARKED], exported.search(MARKED))
    for ranked, expected in zip(
        exported.n_best(SOURCES[:5], 3),
        translator.n_best(SOURCES[:5], 3, glossary=TERMS),
        strict=True,
    ):
        assert_same(ranked, expected)
    sources, targets = zip(*HELD_OUT[:5], strict=True)
    np.testing.assert_allclose(
        exported.score(sources, targets),
        translator.score(sources, targets, glossary=TERMS),
        rtol=1e-3,
        atol=1e-3,
    )


@pytest.mark.slow
def test_a_calls_glossary_adds_to_the_exports_own(light):
    exported = kformer.load(light)
    both = exported.translate("the baker sells", glossary={"sells": "verhökert"})
    assert "Zuckerbäcker" in both and "verhökert" in both
    replaced = exported.translate("the baker sells", glossary={"Baker": "Konditor"})
    assert "Konditor" in replaced and "Zuckerbäcker" not in replaced


@pytest.mark.parametrize(
    ("own", "given", "expected"),
    [
        ({"IT": "EDV"}, {"it": "es"}, ["EDV", "es", "es"]),
        ({"It": "Ding"}, {"it": "es"}, ["es", "es", "es"]),
        ({"It": "Ding", "it": "das"}, {"it": "es"}, ["es", "Ding", "es"]),
        ({"IT": "EDV", "it": "das"}, {"IT": "Technik"}, ["Technik", "das", "das"]),
    ],
)
def test_a_calls_term_replaces_only_the_same_term(own, given, expected):
    both = joined(Glossary(own.items()), Glossary(given.items()))
    assert both.split("IT, It, it")[1::2] == expected


@pytest.mark.slow
def test_a_forked_process_translates_too(light_int8):
    script = f"""
import os, signal, kformer
exported = kformer.load({str(light_int8)!r})
expected = exported.translate({SOURCES * 3})
if not os.fork():
    signal.alarm(60)
    os._exit(exported.translate({SOURCES * 3}) != expected)
print(os.wait()[1])
"""
    assert python("-c", script)[0] == "0\n"


@pytest.mark.slow
def test_a_setting_that_is_built_in_cannot_be_edited(light, tmp_path):
    path = shutil.copytree(light, tmp_path / "1") / "assets.extra/kformer.json"
    path.write_text(path.read_text().replace('"beam_size": 4', '"beam_size": 8'))
    with pytest.raises(kformer.KformerError, match="not those that are built into"):
        kformer.load(tmp_path / "1")


@pytest.mark.slow
def test_int8_keeps_the_words_and_the_guarantees(light_int8, translator):
    exported = kformer.load(light_int8)
    pairs = zip(exported.translate(SOURCES), translator.translate(SOURCES), strict=True)
    assert sum(ours == theirs for ours, theirs in pairs) >= 36
    results = exported.search(MARKED, glossary=TERMS)
    assert [result.faults for result in results] == [()] * len(MARKED)
    assert all("Zuckerbäcker" in result.translation for result in results)


@pytest.mark.slow
@pytest.mark.parametrize(("export", "size"), [("light", 4), ("light_int8", 1)])
def test_the_file_has_builtins_only_and_each_matrix_once(request, translator, export, size):
    model = flatbuffer_utils.read_model(request.getfixturevalue(export) / "model.tflite")
    assert "CUSTOM" not in operations_of(model)
    stored = Counter(len(buffer.data) for buffer in model.buffers if buffer.data is not None)
    config = translator.model.config
    assert stored[config.d_model * config.d_ff * size] == 4  # two in each of two blocks
    table = config.vocab_size * config.d_model * size
    assert sum(count for length, count in stored.items() if table <= length < 1.1 * table) == 1


@pytest.mark.slow
def test_threads_may_share_an_export(light_int8):
    exported = kformer.load(light_int8)
    requests = [SOURCES * 5, MARKED, SOURCES[:1]] * 3
    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(exported.translate, requests)) == list(
            map(exported.translate, requests)
        )


@pytest.mark.slow
def test_what_an_export_cannot_do_is_refused(light, tmp_path):
    exported = kformer.load(light)
    for message, call in [
        ("cannot sample", lambda: exported.sample(["the baker"])),
        ("cannot show its attention", lambda: exported.attention("the baker")),
        ("holds no Keras model", lambda: exported.model),
        ("beam_size = 4 built in, and this needs 2", lambda: exported.search([], beam_size=2)),
        ("beam_size = 4 built in, and this needs 9", lambda: exported.n_best(["the baker"], 9)),
        ("only translates", lambda: kformer.train(TRAINING, from_model=light, out=tmp_path / "a")),
        ("only translates", lambda: kformer.export(light, tmp_path / "b")),
        (f"versions, such as {light}", lambda: kformer.load(light.parent)),
    ]:
        with pytest.raises(kformer.KformerError, match=message):
            call()


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["model.tflite", "tokenizer.model", "glossary.json", "assets.extra/kformer.json"]
)
@pytest.mark.parametrize("damage", ["missing", "cut short", "one bit"])
def test_a_damaged_export_is_refused(light, tmp_path, name, damage):
    path = shutil.copytree(light, tmp_path / "1") / name
    content = bytearray(path.read_bytes())
    path.unlink()
    if damage == "cut short":
        path.write_bytes(content[: len(content) // 2])
    if damage == "one bit":
        content[0 if name.endswith(".json") else len(content) // 2] ^= 1
        path.write_bytes(content)
    with pytest.raises(kformer.KformerError, match=name):
        kformer.load(tmp_path / "1")


@pytest.mark.slow
def test_a_missing_extra_is_named(light, trained, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "ai_edge_litert", None)
    with pytest.raises(kformer.KformerError, match="pip install ai-edge-litert"):
        kformer.load(light)
    with pytest.raises(kformer.KformerError, match="pip install ai-edge-litert"):
        kformer.export(trained, tmp_path, format="litert")


@pytest.mark.slow
def test_the_commands_run_with_only_the_listed_requirements(light, translator, tmp_path):
    """`make test-slow` installs them, and nothing else, in `.venv-litert`."""
    bare = {"executable": ROOT / ".venv-litert/bin/python", "cwd": tmp_path}

    def command(*arguments, **options):
        return python("-m", "kformer", *arguments, **bare, **options)

    python("-c", "import keras", status=1, **bare)
    expected = translator.translate(MARKED[0], glossary=TERMS)
    assert command("translate", light, stdin=MARKED[0].encode()) == (expected + "\n", "")

    (tmp_path / "a.md").write_text("the **baker** sells\n")
    command("translate-file", light, "a.md", "--out", "b.md")
    assert "Zuckerbäcker" in (tmp_path / "b.md").read_text()

    corpus = write_corpus(tmp_path, HELD_OUT[:20])
    printed, _ = command("evaluate", light, *corpus, "--json", "--report", "report.html")
    assert json.loads(printed)["bleu"] == translator.evaluate(*corpus, glossary=TERMS).bleu
    assert "no glossary" not in (tmp_path / "report.html").read_text()
    assert "one of its versions" in command("evaluate", light.parent, *corpus, status=1)[1]
    assert "cannot show its attention" in command("translate", light, "--attention", status=1)[1]
    assert "no backend 'jx'" in command("translate", light, "--backend", "jx", status=1)[1]

    with preview(light.parent, **bare) as server:
        assert server.translate(MARKED[:1])["translation"] == [expected]


@pytest.mark.slow
def test_tensorflow_is_not_imported_where_it_is_installed(light):
    script = (
        f"import sys, kformer; kformer.load({str(light)!r}).evaluate([('a <b>b</b>', 'c')]); "
        "print({'tensorflow', 'keras'} & set(sys.modules))"
    )
    printed, _ = python("-c", script)
    assert printed == "set()\n"


@pytest.mark.slow
def test_the_server_gives_a_savedmodels_answers(light, exported):
    texts = ["the old teacher sells %s", ""]
    requests = [{"signature_name": "score", "inputs": {"source": texts, "target": texts}}]
    for name in ("serving_default", "with_confidence", "checked", "n_best"):
        requests.append({"signature_name": name, "inputs": texts})

    def types(server):
        _, answer = server.send(route="/metadata")
        signatures = answer["metadata"]["signature_def"]["signature_def"]
        return {
            (name, side, each): (tensor["dtype"], tensor["tensor_shape"])
            for name, signature in signatures.items()
            if not name.startswith("__")
            for side in ("inputs", "outputs")
            for each, tensor in signature[side].items()
        }

    with preview(light.parent) as ours, preview(exported.parent) as theirs:
        assert types(ours) == types(theirs)
        for request in requests:
            outputs, expected = (server.send(request)[1]["outputs"] for server in (ours, theirs))
            assert outputs.keys() == expected.keys()
            for name in outputs:
                if name in ("score", "confidence"):
                    np.testing.assert_allclose(outputs[name], expected[name], rtol=1e-3, atol=1e-3)
                else:
                    assert outputs[name] == expected[name]


@pytest.mark.slow
def test_the_example_needs_only_litert_and_sentencepiece(light_int8):
    printed, _ = python(ROOT / "export/litert_client.py", light_int8, SOURCES[0])
    assert printed == kformer.load(light_int8).translate(SOURCES[0]) + "\n"


@pytest.mark.slow
@pytest.mark.parametrize(
    "changes",
    [own_parts.ALL_FOUR, LATER | {"tie": "none", "window": 2}],
    ids=["own parts", "later parts"],
)
def test_other_parts_convert(tokenizer, tmp_path, changes):
    """The export itself compares every signature with the Keras model."""
    model = random_model(vocab_size=len(tokenizer), **changes)
    kformer.save(model, tokenizer, tmp_path / "model", extra_length=6, no_repeat_ngram=2)
    version = kformer.export(tmp_path / "model", tmp_path / "light", format="litert")
    assert "%s" in kformer.load(version).translate("the baker sells %s")


@pytest.mark.release
@pytest.mark.parametrize("int8", [False, True])
@pytest.mark.parametrize("name", ["classic", "t5", "flan-t5", "m2m"])
def test_each_imported_family_converts(imported, tmp_path, name, int8):
    version = kformer.export(imported(name), tmp_path, format="litert", int8=int8)
    assert "%s" in kformer.load(version).translate("the baker sells %s")


@keras.saving.register_keras_serializable("tests")
class Rolling(kformer.layers.FeedForward):
    def call(self, x):
        return keras.ops.roll(super().call(x), 1, axis=-1)


@pytest.mark.slow
def test_a_part_that_does_not_convert_is_refused_by_name(tokenizer, tmp_path):
    model = random_model(vocab_size=len(tokenizer), decoder_layers=1, feed_forward="tests>Rolling")
    kformer.save(model, tokenizer, tmp_path / "model")
    with pytest.raises(kformer.KformerError, match=r"'tests>Rolling': .* no builtin form of Roll"):
        kformer.export(tmp_path / "model", tmp_path / "light", format="litert")
    assert not list(tmp_path.glob("light/*"))


@pytest.mark.release
def test_an_int8_file_with_wrong_scales_is_discarded(trained, tmp_path, monkeypatch):
    monkeypatch.setattr("kformer.exporting.litert.quantise._HIGHEST", 1)
    with pytest.raises(kformer.KformerError, match="log-probabilities are off"):
        kformer.export(trained, tmp_path, format="litert", int8=True)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("changes", [{}, {"positions": "rotary", "norm": "pre"}])
def test_keras_own_export_runs_in_the_stock_interpreter(tmp_path, changes):
    model = random_model(decoder_layers=1, **changes)
    model.export(tmp_path / "model.tflite", format="litert", verbose=False)
    run = Interpreter(str(tmp_path / "model.tflite")).get_signature_runner("serving_default")
    inputs = {
        "source": np.array([[5, 6, 7, 3], [8, 3, 0, 0]], np.int32),
        "target": np.array([[2, 9, 10], [2, 11, 0]], np.int32),
    }
    (logits,) = run(**inputs).values()
    np.testing.assert_allclose(logits, numpy(model(inputs)), atol=1e-4)


def test_rewritten_indexing_and_argmax_give_numpys_results(tmp_path):
    import tensorflow as tf

    from kformer.exporting.litert import convert

    def results(x, argmax):
        return {
            "middle": x[:, None],
            "two": x[None, :, None, 1:],
            "after dots": x[..., None, ::-1, None],
            "beside an index": x[:, 0, None],
            "argmax": argmax(x, axis=-1),
        }

    traced = tf.function(
        lambda x: {
            name.replace(" ", "_"): value for name, value in results(x, keras.ops.argmax).items()
        },
        autograph=False,
    ).get_concrete_function(tf.TensorSpec([None] * 3, name="x"))
    content = convert.converted({"run": traced}, [])
    x = np.random.default_rng(0).normal(size=(2, 3, 4)).astype(np.float32)
    outputs = Interpreter(model_content=content).get_signature_runner("run")(x=x)
    for name, expected in results(x, np.argmax).items():
        np.testing.assert_array_equal(outputs[name.replace(" ", "_")], expected, strict=False)
