import json
import random
import re
import subprocess
import sys

import pytest
import sacrebleu

import kformer
from kformer.evaluation import quoting, report
from kformer.evaluation.report import System
from kformer.protection.glossary import Glossary
from kformer.support.languages import Languages
from tests.browser import HOSTILE, open_page
from tests.helpers import HELD_OUT, write_corpus

SOURCES, REFERENCES = zip(*HELD_OUT, strict=True)


def write(path, lines):
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    return path


def damaged(share, seed):
    generator = random.Random(seed)
    return [
        " ".join(word for word in text.split() if generator.random() > share) for text in REFERENCES
    ]


@pytest.fixture
def corpus(tmp_path):
    return write_corpus(tmp_path, HELD_OUT)


@pytest.mark.parametrize(("share", "verdict"), [(0.1, "could be chance"), (0.4, "is significant")])
def test_p_values_are_those_of_sacrebleus_own_command(here, corpus, tmp_path, share, verdict):
    ours, other = (
        write(tmp_path / "ours", damaged(0.1, 0)),
        write(tmp_path / "other", damaged(share, 1)),
    )
    command = [
        sys.executable,
        "-m",
        "sacrebleu",
        corpus[1],
        "-i",
        other,
        ours,
        "-m",
        "bleu",
        "chrf",
        "--paired-bs",
    ]
    table = subprocess.run(
        [*command, "-f", "text", "-w", "4"], capture_output=True, check=True, text=True
    ).stdout
    *theirs, bleu, chrf = map(float, re.findall(r"([\d.]+) \([\d.]+ ±", table))
    theirs += map(float, re.findall(r"\(p = ([\d.]+)\)", table))
    scores = json.loads(here("evaluate", ours, *corpus, "--against", other, "--json")[1])
    assert (scores["bleu"], scores["chrf"]) == pytest.approx((bleu, chrf), abs=1e-4)
    against = [scores["against"][name] for name in ("bleu", "chrf", "bleu_p", "chrf_p")]
    assert against == pytest.approx(theirs, abs=1e-4)
    assert here("evaluate", ours, *corpus, "--against", other)[1].count(verdict) == 2


def test_a_model_against_itself_its_kept_translations_and_a_worse_one(
    translator, trained, here, corpus, tmp_path
):
    plain = translator.evaluate(
        *corpus, translations=tmp_path / "kept.de", report=tmp_path / "one.html"
    )
    assert (
        type(plain) is kformer.Scores and f"{plain.bleu:.2f}" in (tmp_path / "one.html").read_text()
    )
    assert (tmp_path / "kept.de").read_text().splitlines() == translator.translate(SOURCES)
    for same in (translator, tmp_path / "kept.de"):
        compared = translator.evaluate(*corpus, against=same)
        assert vars(compared.against) == {
            "bleu": plain.bleu,
            "chrf": plain.chrf,
            "bleu_p": 1,
            "chrf_p": 1,
            "exact": plain.exact,
            "cer": plain.cer,
            "exact_p": 1,
            "cer_p": 1,
        }
        assert str(compared).count("no difference") == 2

    worse = kformer.load(trained)
    worse.model.set_weights([weight * 0.6 for weight in worse.model.get_weights()])
    kformer.save(worse.model, worse.tokenizer, tmp_path / "worse", extra_length=5)
    status, out, _ = here(
        "evaluate", tmp_path / "worse", *corpus, "--against", tmp_path / "kept.de"
    )
    assert not status and out.count("lower for") == out.count("is significant") == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--against short", "has 3 lines, and the test set has 100 pairs"),
        ("--translations corpus.de", "would overwrite"),
        ("--report ours", "would overwrite"),
        ("--report same --translations same", "would overwrite"),
        ("--glossary short --report short", "would overwrite"),
        ("--report .", "not a regular file"),
        ("--against nowhere", "not a model folder"),
        ("--against latin --encoding utf-8", "give a model folder, or a UTF-8 file"),
    ],
)
def test_mistakes_are_named_and_lose_nothing(
    here, corpus, tmp_path, monkeypatch, arguments, message
):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "ours", REFERENCES), write(tmp_path / "short", REFERENCES[:3])
    (tmp_path / "latin").write_bytes("Käse\n".encode("latin-1") * 100)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    status, _, err = here("evaluate", "ours", *corpus, *arguments.split())
    assert (
        status == 1
        and message in err
        and before == {path: path.read_bytes() for path in tmp_path.iterdir()}
    )


def test_a_few_pairs_are_never_significant_and_a_test_set_is_not_its_own_translation(
    here, tmp_path
):
    pairs = write(tmp_path / "pairs.tsv", map("\t".join, HELD_OUT[:3]))
    ours, other = write(tmp_path / "ours", REFERENCES[:3]), write(tmp_path / "other", SOURCES[:3])
    _, out, err = here("evaluate", ours, pairs, "--against", other)
    assert out.count("could be chance") == 2 and "significant" not in out and "too small" in err
    assert "is the test set itself" in here("evaluate", pairs, pairs)[2]


def test_length_groups_are_scored_as_sacrebleu_scores_them():
    sources = ["One, two!", "a b c d e f", "我今天不想去学校", "x " * 51]
    references, system = list(REFERENCES[:4]), System("", damaged(0.2, 0)[:4], None)
    groups = report.by_length(sources, [references], [system])
    assert [(group.words, group.pairs) for group in groups] == [("1–5", 1), ("6–10", 2), ("51+", 1)]
    assert (
        groups[1].scores[0][1]
        == sacrebleu.corpus_chrf(system.translations[1:3], [references[1:3]]).score
    )


@pytest.mark.parametrize(
    ("text", "other", "marked"),
    [
        ("Ein sehr großer Hund rennt.", "Ein kleiner Hund rennt!", ["sehr großer", "."]),
        ("我今天去学校", "我明天去学校", ["今"]),
        ("a b", "a b", []),
    ],
)
def test_differences_are_marked_by_word(text, other, marked):
    runs = quoting.differences(text, other)
    assert (
        "".join(run for run, _ in runs) == text
        and [run.strip() for run, differs in runs if differs] == marked
    )


def test_lost_placeholders_terms_and_truncations_are_found():
    sources = ["Copy %s to %s", "<b>Delete</b> the node", "Delete {name}", "100% sure"]
    translations = ["%s kopieren", "<b>Lösche den Knoten", "{name} Entfernen", "Ganz sicher"]
    found = report.faults_of(
        sources,
        System("", translations, {3}),
        Glossary([("delete", "entfernen")]),
        Languages("en", "de"),
    )
    assert list(found) == [
        (0, "placeholder", ["lost placeholder %s"]),
        (1, "placeholder", ["lost tag </b>"]),
        (1, "term", ["lost term entfernen"]),
        (3, "number", ["lost number 100"]),
        (3, "truncated", []),
    ]


@pytest.mark.parametrize("compared", [False, True])
def test_the_report_in_a_browser_shows_hostile_text_as_text(here, tmp_path, compared):
    pairs = [*((text, text) for text in HOSTILE), ("Good morning %s", "صباح الخير %s")]
    corpus = write_corpus(tmp_path, pairs, "<i>&")
    ours = write(tmp_path / "<img src=x onerror=hacked=1>", [*HOSTILE, "صباح النور"])
    against = ["--against", write(tmp_path / "other", ["nothing"] * 4 + [pairs[-1][1]])] * compared
    assert not here("evaluate", ours, *corpus, *against, "--report", tmp_path / "report.html")[0]
    with open_page((tmp_path / "report.html").as_uri()) as page:
        texts = page.locator("dd").all_inner_texts()
        assert set(HOSTILE[:3]) <= set(texts) and ours.name in page.locator("h1").inner_text()
        assert (
            "lost placeholder %s" in texts and "النور" in page.locator("mark.bad").all_inner_texts()
        )
        assert (
            page.locator("dd", has_text="النور").last.evaluate("e => getComputedStyle(e).direction")
            == "rtl"
        )
        assert page.locator("script").count() == 0


def test_a_score_is_sacrebleus_on_the_files_as_written_and_the_verdict_names_both(here, tmp_path):
    references = [text.replace("e", "e\xad", 2) for text in REFERENCES]
    corpus = write(tmp_path / "a.txt", SOURCES), write(tmp_path / "b.txt", references)
    for folder, texts in ("new", REFERENCES), ("old", damaged(0.5, 0)):
        (tmp_path / folder).mkdir()
        write(tmp_path / folder / "out.txt", texts)
    out = here(
        "evaluate", tmp_path / "new/out.txt", *corpus, "--against", tmp_path / "old/out.txt"
    )[1]
    assert f"BLEU {sacrebleu.corpus_bleu(REFERENCES, [references]).score:.2f}" in out
    assert re.search("higher for new/out.txt than the .* of old/out.txt", out)


def test_the_report_shows_every_fault_with_its_line_in_print_and_on_a_phone(here, tmp_path):
    long = "word " * 500 + "{} " + "word " * 500
    pairs = [
        (long.format("%d"), "a"),
        ("Hi %s", "%s \u202bصباح الخير\u202c"),
        *[("Take 19", "Nimm 19")] * 120,
    ]
    corpus = write(tmp_path / "pairs.tsv", ["source\ttarget", *map("\t".join, pairs)])
    ours = write(
        tmp_path / "a-long-name-for-ours", [long.format("x"), "%s مساء", *["Nimm 199"] * 120]
    )
    other = write(tmp_path / "a-long-name-for-the-other", [target for _, target in pairs])
    assert not here(
        "evaluate", ours, corpus, "--against", other, "--report", tmp_path / "report.html"
    )[0]
    with open_page((tmp_path / "report.html").as_uri()) as page:
        page.emulate_media(media="print")
        text = page.inner_text("main")
        assert (
            "line 123: changed number 19 to 199" in text
            and "Furthest from" in text
            and "u202b" not in text
        )
        assert "word %d word" in text and "word x word" in text
        assert (
            page.locator("dd", has_text="مساء").last.evaluate("e => getComputedStyle(e).direction")
            == "rtl"
        )
        assert page.locator(".faults tbody th").evaluate_all(
            "all => all.every(e => getComputedStyle(e).overflowWrap == 'normal')"
        )
