import random

import pytest
import regex

from kformer.text import markers
from kformer.text.cleaning import clean
from kformer.text.patterns import replace
from kformer.text.sentences import JOINING, LINES, SPLITTING, Cutter, is_inside_word, join, split

# Each is written with a bar where a sentence ends.
MARKED = [
    "A dog runs.| A cat sleeps!| Why?| Nobody knows.",
    "Dr. Smith met Mrs. Jones on St. James Ave. Tuesday.",
    "J. R. R. Tolkien wrote it.| The U.S. Army did not, e.g. General Lee.",
    "It costs 3.50 dollars.| See example.com or No. 5.| It's Tom's.| Really.",
    'He said "Stop."| "Why?" John left (quickly.)| “Why?” she asked.',
    "Wait... Maybe not.| it goes on . . . and on (really!) for ever",
    "A dog runs on the beach.| 2 men sit on a bench.| 3 girls play football.| $5 is enough.",
    "a dog runs.| is it fast?| dr. smith says no.| he was born in 1990.| 20 years passed.",
    "a dog runs .| a man sits .",
    "A man in shirt No. 7 runs approx. 5 miles with 20 lbs. of sand, as Lee et al. say.",
    "DR. SMITH MET MRS. J. JONES AM 3. MAI.| SEE FIG. 2.| HE SAID NO.| SHE LEFT.",
    "He lives in CA.| She likes art.| it weighs 3 lbs.| Use a '.' here.",
    "Heinrich VIII. wohnt in der Hauptstr. 5 bzw. im 3. und 4. Stock.",
    "« Il pleut. »| Nous restons ici.| « Pourquoi ? » demande-t-il.",
    "بارش ہو رہی ہے۔| ہم گھر پر ہیں۔",
    "ዝናብ እየዘነበ ነው።| እኛ ቤት ነን።",
    "წვიმს.| ჩვენ სახლში ვართ.",
    "Անձրև է։| Մենք տանն ենք։",
    "値は３．５です．|はい﹗|どうぞ",
    "Am 3. Mai kommt z. B. Prof. Müller.| Er ist 45.| Montag, 3. Juni.",
    "1. Open the door.| Это всё.| ¿Qué?",
    "你好。|我很好！|“真的吗？”|是的。",
    "「行こう。」と言った。|そうですか？！|はい",
    "यह घर है।| वह पेड़ है।",
    ".",
]


@pytest.mark.parametrize("marked", MARKED)
def test_splitting(marked):
    assert split(marked.replace("|", "")) == [part.strip() for part in marked.split("|")]


@pytest.mark.parametrize("marked", MARKED)
def test_joining_restores_the_spaces_of_each_script(marked):
    assert join(part.strip() for part in marked.split("|")) == marked.replace("|", "")


@pytest.mark.parametrize(
    "text",
    [
        *(
            "3. 4. 2020",
            "2020. 3. 4.",
            "3 jan. 2020",
            "3. jan. 2020",
            "lun. 3 janv. 2020",
            "SAT. 3 OCT. 2020",
        ),
        *(
            "2020. március 4.",
            "3 de ene. 2020",
            "on févr. 3, 2020",
            "3 янв. 2020 г.",
            "3. 4. 2020. godine",
        ),
        *(
            "1. e4 e5 2. Nf3",
            "1. e4! e5 2. O-O d6 3. Re1",
            "12345. 678",
            "3 . 14",
            "5! 120",
            "۱۲۔۳۔۲۰۲۰",
        ),
    ],
)
def test_dates_and_digits_stay_whole(text):
    assert split(text) == [text]


def test_every_sentence_terminal_of_unicode_ends_a_sentence():
    stops = regex.findall(r"\p{Sentence_Terminal}", "".join(map(chr, range(0x110000))))
    assert len(stops) > 100
    for stop in stops:
        assert split(f"It rains{stop} We stay{stop}") == [f"It rains{stop}", f"We stay{stop}"]


def test_the_stop_of_another_script_needs_no_space():
    assert split("ዝናብ ነው።እኛ ቤት ነን።") == ["ዝናብ ነው።", "እኛ ቤት ነን።"]


def test_an_invisible_character_hides_no_end_of_a_sentence():
    assert split("A title\n\u200eA dog runs.\u200e A man sits.") == [
        "A title",
        "A dog runs.",
        "A man sits.",
    ]


@pytest.mark.parametrize(
    "marked",
    [
        "<A dog runs.>>>}>| <<{<A man sits.>",
        'He said <"Stop>.">| _ _ <"Go."',
        "A dog runs.|_ A man sits.",
        "A dog sees %.| % runs!| & too.| @ is a link.",
        "<Dr.> Smith and <Mr>. % have No. <7> or no. % am <3.> <Mai>.",
        "<你好。>}|<再见。>|%来了。>",
    ],
)
def test_markers_count_as_quotes_or_words(marked):
    marked = marked.translate(
        str.maketrans("<>{}_%&@", "".join((*markers.TAGS[:5], *markers.PHRASES[:3])))
    )
    parts = split(marked.replace("|", ""))
    assert parts == [part.strip() for part in marked.split("|")]
    assert join(parts).replace(f". {markers.APART}", f".{markers.APART}") == marked.replace("|", "")


def test_re2_gives_the_same_and_no_character_is_lost():
    tf = pytest.importorskip("tensorflow")
    rng = random.Random(0)
    pieces = [
        *" ".join(MARKED).replace("|", "").split(),
        *markers.MARKERS,
        *'.!?"»«)。።\n',
        *["3.", "2020.", " "] * 9,
    ]
    texts = [
        "".join(p + rng.choice(["", " ", " "]) for p in rng.choices(pieces, k=12))
        for _ in range(500)
    ]
    for rules, inputs in (
        (LINES, texts),
        (JOINING, texts),
        (SPLITTING, [clean(replace(t, LINES)) for t in texts]),
    ):
        results = inputs
        for pattern, replacement in rules:
            results = tf.strings.regex_replace(results, pattern, replacement)
        assert [result.decode() for result in results.numpy()] == [
            replace(text, rules) for text in inputs
        ]
    for text in texts:
        assert "".join(split(text)).replace(" ", "") == clean(text).replace(" ", "")


def test_a_line_ends_a_sentence_unless_the_next_goes_on_with_it():
    text = "\n\nA heading \r\nA dog runs\nin the park.\n\n\nand more\n- one\n2) two\n\n"
    assert split(text) == ["A heading", "A dog runs in the park.", "and more", "- one", "2) two"]


def test_the_number_of_a_line_in_a_list_is_no_sentence():
    assert split("1. A dog runs.\n2. A man sits.") == ["1. A dog runs.", "2. A man sits."]


def test_a_blank_has_no_sentence():
    assert split("") == [] and join([]) == ""


def test_cutting_loses_nothing_and_keeps_to_the_limit_and_to_whole_characters(tokenizer):
    generator = random.Random(0)
    for _ in range(200):
        limit = generator.randint(12, 40)
        text = "".join(
            generator.choices(["the ", "baker", ", ", "🙂", "x"], k=generator.randint(1, 150))
        )
        parts = Cutter.of(tokenizer.pieces, limit).cut(ids := tokenizer.encode(text))
        assert [i for part in parts for i in part] == ids and all(
            0 < len(part) <= limit for part in parts
        )
        assert len(parts) <= 1 + 1.5 * len(ids) / limit and "\ufffd" not in "".join(
            map(tokenizer.decode, parts)
        )


def test_cutting_prefers_the_end_of_a_clause_and_then_a_space():
    cutter = Cutter.of(["▁a", "b", ","], 12)
    assert list(map(len, cutter.cut([0, 1, 0, 1, 0, 2, 0, 0, 0, 1, 0, 1, 0, 1, 0, 1]))) == [6, 10]
    assert list(map(len, cutter.cut([0, 1, 0, 1, 0, 1, 1, 0, 1, 1, 0, 1, 0, 1, 0, 1]))) == [7, 9]


def test_cutting_spares_a_latin_word_among_chinese_characters():
    tokens = ["好", "Ph", "one"]
    parts = Cutter.of(tokens, 12).cut([0] * 7 + [1, 2] + [0] * 7)
    first, second = ("".join(tokens[i] for i in part) for part in parts)
    assert "Phone" in first or "Phone" in second


INSIDE_WORDS = [
    "ba|ker",
    "caf|é",
    "Бу|лка",
    "빵|집",
    "कि|ताब",
    "क|िताब",
    "12|34",
    "don|'t",
    "l’|eau",
    "well-|known",
]
OUTSIDE_WORDS = [
    "a| dog",
    "a |dog",
    "one,|two",
    "dog|.",
    "面|包",
    "面|Phone",
    "パ|ン",
    "ขน|มปัง",
    "ปั|ง",
    "🙂|🙂",
    "❤️|a",
]


@pytest.mark.parametrize("cut", INSIDE_WORDS + OUTSIDE_WORDS)
def test_a_cut_is_inside_a_word_only_in_a_script_with_spaces(cut):
    assert is_inside_word(*cut.split("|")) == (cut in INSIDE_WORDS)
