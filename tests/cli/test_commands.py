import json
import re

import pytest

import kformer
from tests.helpers import HELD_OUT, TINY, TRAINING, python, set_flags, write_corpus

# The command, on a clock that stands still. On a slow machine it would rightly report its progress.
IN_NO_TIME = """
from unittest import mock
from kformer.cli.main import run

with mock.patch("kformer.cli.translate.time") as time:
    time.monotonic.return_value = 0.0
    run()
"""


def test_help_and_import_load_nothing_heavy():
    out, err = python("-X", "importtime", "-m", "kformer", "--help")
    assert all(
        command in out
        for command in ("demo", "inspect", "train", "translate", "evaluate", "export")
    )
    assert not re.findall(r"\| +(keras|tensorflow|jax|torch|sacrebleu)$", err, re.MULTILINE)


def test_translate_gives_a_line_for_each_line_and_no_noise(trained, translator):
    lines = [HELD_OUT[0][0], "", "the \ufffd baker", HELD_OUT[1][0], ""]
    stdin = "".join(f"{line}\r\n" for line in lines).encode().replace("\ufffd".encode(), b"\xff")
    env = {"TF_CPP_MIN_LOG_LEVEL": "3", "LC_ALL": "C"}
    out, err = python("-c", IN_NO_TIME, "translate", trained, stdin=stdin, env=env)
    assert out == "".join(f"{line}\n" for line in translator.translate(lines))
    assert len(err.splitlines()) == 1 and "line 3" in err


def test_evaluate_prints_json(here, trained, translator, tmp_path):
    status, out, _ = here("evaluate", trained, *write_corpus(tmp_path, HELD_OUT), "--json")
    scores, expected = json.loads(out), translator.evaluate(HELD_OUT)
    assert not status and (scores["bleu"], scores["chrf"]) == (expected.bleu, expected.chrf)
    assert "tok:13a" in scores["signature"]


def test_train_reports_on_standard_error(here, tmp_path):
    valid = [f"--valid={path}" for path in write_corpus(tmp_path, HELD_OUT[:7], "valid")]
    corpus = write_corpus(tmp_path, [*TRAINING[:200], ("", "leer"), TRAINING[200]])
    status, out, err = here(
        "train", *corpus, *valid, "--out", tmp_path / "run", "--steps", 4, *set_flags(TINY)
    )
    assert not status and not out
    for expected in (
        "201 training pairs",
        "7 validation pairs",
        "empty side",
        "tensorflow on CPU:0",
        "tok:13a",
    ):
        assert expected in err
    assert re.search(r"step 4/4  loss \d\.\d+  [\d,]+ tokens/s  0:00:00 left", err)
    assert re.search(rf"validation BLEU \d.*\n +{HELD_OUT[0][0]}\n +→ \S", err)
    assert kformer.load(tmp_path / "run").model.config.d_model == 16


@pytest.mark.parametrize(
    ("arguments", "mention"),
    [
        ("train corpus.en missing.de --out run", "missing.de"),
        ("train corpus.en corpus.de --out corpus.en", "is a file"),
        ("train corpus.en corpus.de --out run --preset huge", "huge"),
        ("train corpus.en corpus.de --out run --set model.head=2", "model.heads"),
        ("train corpus.en corpus.de --out run --steps 1 --minutes 1", "only one"),
        ("train corpus.en corpus.de --out run --from nowhere", "nowhere"),
        ("train corpus.en corpus.de --out run --backend theano", "tensorflow, jax, torch"),
        ("translate nowhere corpus.en", "not a model folder"),
        ("translate {model} missing.en", "missing.en"),
        ("translate {model} corpus.en --beam-size 0", "beam_size"),
        ("translate {model} corpus.en --n-best 2 --top-k 5", "only one"),
        ("translate {model} corpus.en --temperature 0", "temperature"),
        ("serve {model}", "kformer export"),
        ("export {model} corpus.en", "Cannot write"),
        ("export {model} out --format onnx", "savedmodel"),
    ],
)
def test_a_mistake_gets_one_sentence(here, trained, tmp_path, monkeypatch, arguments, mention):
    monkeypatch.chdir(tmp_path)
    write_corpus(tmp_path, TRAINING[:50])
    status, out, err = here(*(part.format(model=trained) for part in arguments.split()))
    assert status == 1 and not out and not (tmp_path / "run").exists()
    assert len(err.splitlines()) == 1 and mention in err
