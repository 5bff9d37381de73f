import json
import threading

import pytest

from kformer.text.chunks import ready_chunks
from tests.helpers import HELD_OUT, PATIENCE, start_python, write_corpus

SOURCES = [source for source, _ in HELD_OUT]


@pytest.mark.slow
def test_a_slow_pipe_is_answered_line_by_line_and_a_closed_one_ends_quietly(trained, translator):
    with start_python("-m", "kformer", "translate", trained, bufsize=0) as process:
        for source in SOURCES[:2]:
            process.stdin.write(f"{source}\n".encode())
            assert process.stdout.readline().decode() == translator.translate(source) + "\n"
        process.stdout.close()
        process.stdin.write(b"one more\n")  # and standard input stays open
        assert process.wait(timeout=PATIENCE) in (0, 1) and process.stderr.read() == b""


def test_lines_at_hand_are_taken_together_and_an_error_comes_after_them():
    answered = threading.Event()

    def lines():
        yield "first"
        answered.wait()
        yield from map(str, range(5000))
        raise ValueError("late")

    chunks, got = ready_chunks(lines(), longest=4), []
    assert next(chunks) == ["firs"]
    answered.set()
    with pytest.raises(ValueError, match="late"):
        got.extend(chunks)
    assert [line for chunk in got for line in chunk] == list(map(str, range(5000)))
    assert 1 < max(map(len, got)) <= 1024


def test_progress_and_the_number_of_a_truncated_line(here, trained, tmp_path, monkeypatch):
    monkeypatch.setattr("kformer.cli.translate._SECONDS_BETWEEN_REPORTS", 0)
    (tmp_path / "in").write_text(
        "\n".join([*SOURCES[:3], "the baker" + " " * 20_000 + "sells", *SOURCES])
    )
    status, out, err = here("translate", trained, tmp_path / "in")
    assert not status and len(out.splitlines()) == 104
    assert "line 4: only the first 16,384 characters" in err and " lines translated" in err


def test_a_glossary_file_protection_and_the_line_whose_term_does_not_fit(here, trained, tmp_path):
    (tmp_path / "in").write_text("***\n  - the Baker sells %s books\nthe child\n")
    (tmp_path / "terms.csv").write_text(
        f"en;de\nbaker;Konditor\nchild;{'Sprössling ' * 30}\n", encoding="utf-8-sig"
    )
    status, out, err = here(
        "translate", trained, tmp_path / "in", "--glossary", tmp_path / "terms.csv", "--keep-lines"
    )
    rule, sentence, long = out.splitlines()
    assert not status and rule == "***" and long.count("Sprössling") >= 30
    assert sentence.startswith("  - ") and "Konditor" in sentence and sentence.count("%s") == 1
    assert "line 3: the translation was cut" in err
    assert not here("translate", trained, tmp_path / "in", "--no-protect")[1].startswith("***")
    status, out, err = here(
        "translate", trained, tmp_path / "in", "--glossary", tmp_path / "missing.csv"
    )
    assert status and not out and "missing.csv" in err


def test_n_best_sampling_attention_and_scoring(here, trained, translator, tmp_path):
    corpus = write_corpus(tmp_path, HELD_OUT[:20])
    rows = [
        line.split("\t")
        for line in here("translate", trained, corpus[0], "--n-best", 2)[1].splitlines()
    ]
    expected = [
        (n, r) for n, results in enumerate(translator.n_best(SOURCES[:20], 2), 1) for r in results
    ]
    assert [(int(n), float(score), text) for n, score, text in rows] == [
        (n, pytest.approx(r.score, abs=1e-3), r.translation) for n, r in expected
    ]

    out = here("translate", trained, corpus[0], "--top-k", 5, "--temperature", 2, "--seed", 3)[1]
    assert out.splitlines() == [
        r.translation for r in translator.sample(SOURCES[:20], 5, 2, seed=3)
    ]

    (tmp_path / "in").write_text(f"{SOURCES[0] * 150}\n{SOURCES[0]}\n")
    too_long, first = map(
        json.loads, here("translate", trained, tmp_path / "in", "--attention")[1].splitlines()
    )
    assert list(too_long) == ["translation"]
    assert first["translation"] == rows[0][2] and len(first["weights"][0][0]) == len(
        first["target"]
    )

    scores = list(map(float, here("score", trained, *corpus)[1].split()))
    assert scores == pytest.approx(translator.score(*zip(*HELD_OUT[:20], strict=True)), abs=1e-3)


def test_the_margin_can_be_set_or_turned_off(here, tmp_path, monkeypatch, trained):
    given = []
    monkeypatch.setattr(
        "kformer.Translator.search", lambda _, lines, **options: given.append(options) or []
    )
    (tmp_path / "in").write_text("")
    for flags in ([], ["--beam-margin", "2"], ["--beam-margin", "none"]):
        here("translate", trained, tmp_path / "in", *flags)
    assert [options.get("beam_margin", "the model's") for options in given] == [
        "the model's",
        2,
        None,
    ]
    assert "or none" in here("translate", trained, tmp_path / "in", "--beam-margin", "wide")[2]
