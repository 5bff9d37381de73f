import itertools
import random
import re
from xml.etree import ElementTree

import pytest
import srt
import webvtt

from kformer.support.messages import KformerError
from tests.documents.fakes import Fake, translated


def subtitles(kind, *texts, pause=0):
    def time(seconds):
        mark = "," if kind == "srt" else "."
        return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}{mark}000"

    starts = [n * (2 + pause) for n in range(len(texts))]
    cues = [
        f"{n + 1}\n{time(starts[n])} --> {time(starts[n] + 2)}\n{text}\n"
        for n, text in enumerate(texts)
    ]
    return "\n".join(["WEBVTT\n"] * (kind == "vtt") + cues)


def texts_of(kind, content):
    if kind == "srt":
        return [cue.content for cue in srt.parse(content)]
    return [cue.raw_text for cue in webvtt.from_string(content, strict=True)]


@pytest.fixture(params=["srt", "vtt"])
def translate(request, tmp_path):
    def run(texts, search=None, pause=0):
        kind = request.param
        return texts_of(
            kind, translated(tmp_path / f"a.{kind}", subtitles(kind, *texts, pause=pause), search)
        )

    return run


VTT = """\ufeffWEBVTT - a title
Kind: captions

REGION
id:left

STYLE
::cue(b) {{ color: red }}

NOTE Not for translation.

the first cue
00:01.000 --> 00:02.500   region:left align:start
\x20
<v.loud Ann Lee>{} &amp; <c.red>{}</c>.\x20


00:03.000 --> 00:04.000

00:04.000 --> 00:05.000
{} <00:04.500>{}
00:05.000 --> 00:06.000
♪♪"""
SRT = """
7
0:00:01,5 --> 00:00:02,000 X1:1 X2:2
{{\\an8}}<font color="red">- {}?</font>
-{}!


7\x20
00:00:02,000 --> 00:00:03,000
1984
8
00:00:03.000 --> 00:00:04.000
♪ {} ♪

<i>{}...</i>"""


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(("name", "template"), [("a.vtt", VTT), ("a.srt", SRT)])
def test_only_the_words_change(tmp_path, name, template, end):
    words, template = ["Salt", "pepper", "One", "two"], template.replace("\n", end)
    assert translated(tmp_path / name, template.format(*words)) == template.format(
        *map(str.upper, words)
    )


@pytest.mark.parametrize(
    ("cues", "sentences"),
    [
        (["A man\nwalks", "to Paris.", "He sings."], ["A man walks to Paris.", "He sings."]),
        (["- Who\n- Me and", "my dog."], ["Who", "Me and my dog."]),
        (["Ask Mr.", "Smith.", "No.", "Never."], ["Ask Mr. Smith.", "No.", "Never."]),
        (["I think...", "...I do.", "Well...", "Go."], ["I think I do.", "Well", "Go."]),
        (["[door slams]", "hello", "BOB: Hi."], ["door slams", "hello", "Hi."]),
        (["<v A>I am", "<v A>here", "<v B>and I."], ["I am here", "and I."]),
        (["<i>It was in</i>", "<i>1984.</i>", "42"], ["It was in 1984."]),
        (["我们明天", "去北京。", "好。"], ["我们明天去北京。", "好。"]),
        (["we went", "we went\nto town", "to town\nby bus"], ["we went to town by bus"]),
    ],
)
def test_lines_are_translated_by_the_sentence(translate, cues, sentences):
    assert translate(cues, search := Fake(str)) == cues
    assert search.asked == sentences


def test_a_pause_or_a_length_ends_a_sentence_with_no_full_stop(translate):
    translate(["we went", "to town."], search := Fake(), pause=3)
    assert search.asked == ["we went", "to town."]
    translate([f"and then word {n} came" for n in range(200)], search := Fake())
    assert 40 < max(map(len, search.asked)) < 140


@pytest.mark.parametrize(
    ("cues", "translation", "expected"),
    [
        (
            ["If you go,", "I will stay at home."],
            "Wenn du heute gehst, bleibe ich.",
            ["Wenn du heute gehst,", "bleibe ich."],
        ),
        (["Tomorrow we go", "to Beijing."], "我们明天去北京。", ["我们明天", "去北京。"]),
        (["<i>Thank you</i>", "<i>very much.</i>"], "Danke.", ["<i>Danke.</i>", "<i>Danke.</i>"]),
        (["<i>Thank you\nvery much.</i>"], "Danke.", ["<i>Danke.</i>"]),
        (["I <b>see</b>", "you."], "<b>Ich sehe</b>", ["<b>Ich</b>", "<b>sehe</b>"]),
        (
            ["a <b>red</b> car", "is here."],
            "voici une voiture <b>rouge</b>",
            ["voici une", "voiture <b>rouge</b>"],
        ),
        (["Are you", "there?"], "Ici maintenant ?", ["Ici", "maintenant ?"]),
        (
            ["go <00:01.000>to", "my <00:03.000>house."],
            "aa bb cc dd",
            ["aa <00:01.000>bb", "cc <00:03.000>dd"],
        ),
        (["- Well..."], "- Nun.", ["- Nun..."]),
        (["Left."], "a --> b\n\nc", ["a -> b c"]),
    ],
)
def test_a_translation_is_shared_out(translate, cues, translation, expected):
    assert translate(cues, Fake(lambda _: translation)) == expected


def test_webvtt_escapes_what_would_be_markup(tmp_path):
    result = translated(
        tmp_path / "a.vtt", subtitles("vtt", "Less."), Fake(lambda _: "a < b & c &amp; d")
    )
    assert texts_of("vtt", result) == ["a &lt; b &amp; c &amp; d"]


@pytest.mark.parametrize("seed", range(5))
def test_every_cue_stays_whole_and_no_word_is_lost(translate, seed):
    rng, names, made = random.Random(seed), map("".join, itertools.product("acdefgh", repeat=5)), []

    def marked(text):
        tag = rng.choice("biu")
        return f"<{tag}>{text}</{tag}>" if rng.random() < 0.25 else text

    def line():
        words = [
            marked(f"w{next(names)}") + rng.choice(["", "", "", ",", "."])
            for _ in range(rng.randint(1, 4))
        ]
        return marked(rng.choice(["", "", "", "- "]) + " ".join(words))

    def invent(word):  # a pair of tags must keep a word
        least = word.string[: word.start()].endswith(">")
        made.extend(words := [f"t{next(names)}" for _ in range(rng.choice([least, 1, 1, 2, 3]))])
        return " ".join(words)

    def model(text):
        made.append(first := f"t{next(names)}")
        return f"{first} " + re.sub(r"w\w+", invent, text)

    cues = [marked("\n".join(line() for _ in range(rng.randint(1, 3)))) for _ in range(150)]
    results = translate(cues, Fake(model))
    assert len(results) == len(cues)
    for before, after in zip(cues, results, strict=True):
        shown = "".join(
            ElementTree.fromstring(f"<cue>{after}</cue>").itertext()
        )  # fails unless the tags nest
        assert all(row.strip() for row in shown.split("\n")) and after.count("\n") <= before.count(
            "\n"
        )
        assert after.count("-") == before.count("-")
    assert list(dict.fromkeys(re.findall(r"[tw]\w+", " ".join(results)))) == made


def test_a_translation_that_falls_short_is_named_by_its_line(tmp_path, capsys):
    search = Fake({"One.": "Eins", "A <b>cat</b>.": "Katze"}, truncated=["One."])
    result = translated(tmp_path / "a.srt", subtitles("srt", "One.", "A <b>cat</b>."), search)
    assert texts_of("srt", result) == ["Eins", "A <b>cat</b>."]
    assert re.search(
        "line 3: the translation was cut.*\n.*line 7: left untranslated", capsys.readouterr().err
    )


def test_an_older_encoding_becomes_utf8(tmp_path):
    result = translated(
        tmp_path / "a.srt", subtitles("srt", "café").encode("cp1252"), encoding="cp1252"
    )
    assert result == subtitles("srt", "CAFÉ").encode()


@pytest.mark.parametrize(
    ("name", "content", "mention"),
    [
        ("a.vtt", subtitles("srt", "a"), "WEBVTT"),
        ("a.srt", subtitles("vtt", "a"), "name it .vtt"),
        ("a.srt", "Just text.", "no cues"),
        ("a.srt", subtitles("srt", "a", "b").replace("--> 00:00:04,000", "--> soon"), "line 6"),
        ("a.srt", subtitles("srt", "a", "b").replace("--> 00:00:04", "00:00:04"), "line 6"),
        ("a.vtt", subtitles("vtt", "a", "b").replace("04.000", "04,000"), "line 8"),
        ("a.srt", subtitles("srt", "café").encode("cp1252"), "line 3.*--encoding"),
    ],
)
def test_a_bad_file_is_refused(tmp_path, name, content, mention):
    with pytest.raises(KformerError, match=mention):
        translated(tmp_path / name, content)
