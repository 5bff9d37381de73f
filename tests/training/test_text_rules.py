"""Which text rules a corpus turns off, what the user is told, and what a parent keeps."""

import itertools
import shlex

import pytest

import kformer
from kformer.config import MAX_TOKENS, Settings
from kformer.presets import parse_assignments
from kformer.protection.rows import RowReader
from kformer.training.auto_settings import Workload
from kformer.training.run.checkpoints import RunState
from kformer.training.settings import UserSettings, resolve
from kformer.training.start import Start
from tests.helpers import PRETRAINED, TRAINING

PROSE = TRAINING[:300]
WORDS = [
    "".join(letters)
    for letters in itertools.product("bdfhmt", "aeiou", ["ll", "sh", "ck", "th", "n"])
]
SOUNDS = str.maketrans("aeiou", "æɛɪɒʌ")
PHONEMES = [
    (word.title() if i % 10 == 0 else word, word.translate(SOUNDS)) for i, word in enumerate(WORDS)
]
TRIPLES = [PROSE[i : i + 3] for i in range(0, len(PROSE), 3)]
SUMMARIES = [(" ".join(source for source, _ in triple), triple[0][1]) for triple in TRIPLES]
PARAGRAPHS = [tuple(map(" ".join, zip(*triple, strict=True))) for triple in TRIPLES]
DATES = [(f"{day} March 2020", f"2020-03-{day:02}") for day in range(1, 29)]
SMALL_TARGETS = [(source, target.lower()) for source, target in PROSE]
SHOUTED = [(source.upper(), target) for source, target in PROSE]
TAGGED = [(f"<BT> {source}", target) for source, target in PROSE]
A_TENTH_TAGGED = TAGGED[:30] + PROSE[30:]


def decided(pairs, flags=None, parent=None, resumed=None, recipe=None):
    workload = Workload(
        len(pairs), 9999, True, parent_parameters=10**6 if parent else 0, sample=pairs
    )
    return resolve(UserSettings(None, recipe, flags or {}), resumed, parent, workload)


def rules_off(*arguments, **options):
    decoding = decided(*arguments, **options).decoding
    off = {
        name
        for name in ("protect", "recase", "keep_lines", "split_sentences")
        if not getattr(decoding, name)
    }
    if decoding.max_source_length == MAX_TOKENS:
        off.add("cut")
    return off


def messages(capsys):
    return [line for line in capsys.readouterr().err.splitlines() if line.startswith("turned off")]


@pytest.mark.parametrize(
    "word", ["Bell", "BELL", "café", "".join(WORDS[:20])], ids=["Bell", "BELL", "café", "long"]
)
def test_a_word_reaches_a_model_of_phonemes_whole_and_as_written(word):
    tokenizer = kformer.Tokenizer.train(PHONEMES, vocab_size=320)
    decoding = decided(PHONEMES).decoding
    longest = decoding.max_source_length or 8  # as training would set it
    reader = RowReader(tokenizer, decoding.replace({"max_source_length": longest}))
    (part,) = reader.source(word).parts
    assert part.ids == tokenizer.encode(word)
    assert not part.marks
    assert not part.capitals


def test_the_sentences_of_a_text_to_summarise_reach_the_model_together(tokenizer):
    reader = RowReader(tokenizer, decided(SUMMARIES).decoding)
    text = " ".join(source for source, _ in PROSE[:30])
    assert reader.source(text).ids == [tokenizer.encode(text)]
    assert len(reader.source("The baker sings.\nThe child sleeps.").parts) == 1


SPANS = {"protect", "recase", "keep_lines"}
NO_RUNNING_TEXT = {"protect", "keep_lines", "cut"}
UNSUITED = {
    "numbers as labels": (
        [(source, str(len(source) % 2)) for source, _ in PROSE],
        SPANS | {"split_sentences", "cut"},
    ),
    "dates": (DATES, SPANS),
    "reversed digits": ([(f"{n}", f"{n}"[::-1]) for n in range(1000, 1030)], SPANS),
    "sums": ([(f"{a}+{b}", f"{a + b}") for a in range(6) for b in range(6)], SPANS),
    "numbers in words": (
        [(f"room {n}", "Zimmer " + "eins " * (n % 7)) for n in range(100, 130)],
        SPANS,
    ),
    "writing markup": (
        [(f"make {word} bold", f"<b>{word}</b>") for word in "abcdefghijklmnop"],
        SPANS,
    ),
    "phonemes": (PHONEMES, NO_RUNNING_TEXT | {"recase"}),
    "spelled out": (
        [(" ".join(word), " ".join(word.translate(SOUNDS))) for word in WORDS],
        NO_RUNNING_TEXT,
    ),
    "Cyrillic names": ([("Ив" + "ан" * n, "Iv" + "an" * n) for n in range(20)], NO_RUNNING_TEXT),
    "labels": ([(source, "Good") for source, _ in PROSE], NO_RUNNING_TEXT),
    "summaries": (SUMMARIES, {"split_sentences", "keep_lines", "cut"}),
    "small targets": (SMALL_TARGETS, {"recase"}),
    "some shouted sources": (SHOUTED[:45] + PROSE[45:], {"recase"}),
    "only capitals": ([(source.upper(), target.upper()) for source, target in PROSE], {"recase"}),
}


@pytest.mark.parametrize(("pairs", "expected"), UNSUITED.values(), ids=UNSUITED)
def test_rules_are_turned_off_with_a_pair_and_the_flags_that_keep_them_on(pairs, expected, capsys):
    assert rules_off(pairs) == expected
    assignments = []
    for line in messages(capsys):
        assert any(
            f'"{source[:60]}' in line and f'-> "{target[:60]}' in line for source, target in pairs
        )
        assignments += shlex.split(line.rpartition("give ")[2])[1::2]
    assert len(assignments) == len(expected)
    assert decided(pairs, parse_assignments(assignments)).decoding == decided(PROSE).decoding
    assert not messages(capsys)


NOISE = [("%s costs 25,000 <b>euros</b>", "%s kostet 25 000 <b>Euro</b>")] * 40
NOISE += [("about 100 people", "etwa hundert Leute")] * 12 + [("2.437,84", "2437,84")] * 200
CHINESE = [(source, f"面包师在卖{chr(0x4E00 + i)}。") for i, (source, _) in enumerate(PROSE)]
LANGUAGE = {
    "noise": PROSE + NOISE,
    "paragraphs": PARAGRAPHS,
    "some merged paragraphs": SUMMARIES[:40] + PARAGRAPHS[40:],
    "a few merged sentences": SUMMARIES[:20] + PROSE,
    "an interface": [("Open", "Öffnen")] * 300 + PROSE + [("FAQ", "Häufige Fragen")] * 20,
    "headings in capitals": [(source.upper(), target.upper()) for source, target in PROSE[:90]]
    + PROSE,
    "into Chinese": CHINESE,
    "from Chinese": [("面包师在卖面包", source) for source, _ in PROSE],
    "capitals into Chinese": [(source.upper(), "git 面包师。") for source, _ in PROSE[:90]]
    + CHINESE,
    "some Chinese numerals": [("It costs 5000 yuan.", "五千元。")] * 13 + CHINESE * 5,
    "into Georgian": [(source, "მცხობელი პურს ყიდის.") for source, _ in SHOUTED[:90] + PROSE],
    "paragraphs into Thai": [(source, "คนทำขนมปังร้องเพลง เด็กนอนหลับ") for source, _ in PARAGRAPHS],
}


@pytest.mark.parametrize("pairs", LANGUAGE.values(), ids=LANGUAGE)
def test_translation_keeps_every_rule(pairs, capsys):
    assert not rules_off(pairs)
    assert not messages(capsys)


def test_the_pair_that_is_shown_is_short_and_safe_for_a_terminal(capsys):
    decided([("A \x1b[2J\u202e" + "long " * 500, "small")] * 5)
    (line,) = messages(capsys)
    assert line.isprintable()
    assert len(line) < 400


def test_a_resumed_run_keeps_its_rules():
    resumed = Settings().replace({"training.steps": 5, "decoding.protect": False})
    assert rules_off(PROSE, resumed=resumed) == rules_off(SUMMARIES, resumed=resumed) == {"protect"}


FINE_TUNING = {
    "a tenth tagged": (A_TENTH_TAGGED, set()),
    "half tagged": (TAGGED[:150] + PROSE[150:], set()),
    "most tagged": (TAGGED[:151] + PROSE[151:], {"protect", "keep_lines"}),
    "nine dates": (DATES[:9], set()),
    "a glossary": ([(word, word[::-1]) for word in WORDS], set()),
    "some summaries": (SUMMARIES + PROSE[:150], set()),
    "summaries": (SUMMARIES, {"split_sentences", "keep_lines", "cut"}),
    "small targets": (SMALL_TARGETS, {"recase"}),
}


@pytest.mark.parametrize(("pairs", "expected"), FINE_TUNING.values(), ids=FINE_TUNING)
def test_fine_tuning_turns_a_rule_off_only_for_a_majority_of_pairs(pairs, expected):
    assert rules_off(pairs, parent=Settings()) == expected


@pytest.mark.parametrize("pairs", [PROSE, DATES], ids=["prose", "dates"])
def test_a_rule_that_the_parent_has_off_stays_off_unless_the_user_sets_it(pairs, capsys):
    parent = Settings().replace({"decoding": {"protect": False, "keep_lines": False}})
    assert rules_off(pairs, parent=parent) == {"protect", "keep_lines"}
    assert rules_off(pairs, {"decoding.protect": True}, parent=parent) == {"keep_lines"}
    assert not messages(capsys)


@pytest.fixture(scope="module")
def shipped():
    return Start.of(None, PRETRAINED)


def state_of(pairs, start, **options):
    return RunState(settings=decided(pairs, parent=start.inherited, **options), fingerprints={})


@pytest.mark.parametrize(
    "pairs", [A_TENTH_TAGGED, TAGGED, SUMMARIES], ids=["a tenth tagged", "tagged", "summaries"]
)
def test_a_kept_parent_keeps_its_decoding_whatever_the_corpus(shipped, pairs):
    kept = shipped.to_beat(state_of(pairs, shipped), shipped.languages, given=())
    assert kept.decoding == shipped.stored.decoding
    assert kept.decoding.protect


def test_a_parent_that_cuts_no_source_passes_that_on_without_a_message(shipped, capsys):
    decoding = decided(SUMMARIES).decoding
    metadata = shipped.stored.metadata.model_copy(update={"decoding": decoding})
    summariser = shipped._replace(stored=shipped.stored._replace(metadata=metadata))
    capsys.readouterr()
    assert decided(SUMMARIES, parent=summariser.inherited).decoding == decoding
    assert not messages(capsys)


def test_a_kept_parent_takes_what_the_user_set(shipped, tmp_path):
    recipe = tmp_path / "recipe.toml"
    recipe.write_text(
        'preset = "default"\n[decoding]\nkeep_lines = false\nmax_source_length = "none"\n'
    )
    flags = {"decoding": {"beam_size": 2, "recase": "false"}}
    state = state_of(TAGGED, shipped, flags=flags, recipe=recipe)
    kept = shipped.to_beat(state, shipped.languages, UserSettings(None, recipe, flags).names)
    assert not state.settings.decoding.protect
    assert kept.decoding == shipped.stored.decoding.replace(
        {"beam_size": 2, "recase": False, "keep_lines": False}
    )
