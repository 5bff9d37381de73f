"""Text as people send it, through the shipped model.

Each case runs in Python, and in the loader that TF Serving 2.20 calls.
"""

import re

import pytest

import kformer
from kformer.config import END
from tests.helpers import PRETRAINED, SERVING_PYTHON
from tests.serving.servers import through_cpp

CASES = {
    "soft-hyphens": {
        "text": "Two chil\u00addren are play\u00ading bas\u00adket\u00adball.",
        "same_as": "Two children are playing basketball.",
    },
    "direction-mark": {
        "text": "\u200eTwo children are playing basketball.",
        "same_as": "Two children are playing basketball.",
    },
    "embedding-marks": {
        "text": "\u202aTwo children are playing basketball.\u202c",
        "same_as": "Two children are playing basketball.",
    },
    "mark-after-stop": {
        "text": "A dog runs on the beach.\u200e A man sits on a bench.",
        "sentences": 2,
    },
    "digit-starts-sentence": {
        "text": "A dog runs on the beach. 2 men sit on a bench. 3 girls play football.",
        "sentences": 3,
    },
    "all-lower-case": {
        "text": "a dog runs on the beach. a man sits on a bench. a girl plays football.",
        "sentences": 3,
    },
    "abbreviation-before-digit": {
        "text": "A man in shirt No. 7 runs approx. 5 miles.",
        "sentences": 1,
    },
    "urdu-stop": {"text": "بارش ہو رہی ہے۔ ہم گھر پر ہیں۔", "sentences": 2},
    "amharic-stop": {"text": "ዝናብ እየዘነበ ነው። እኛ ቤት ነን።", "sentences": 2},
    "georgian-no-capitals": {"text": "წვიმს. ჩვენ სახლში ვართ.", "sentences": 2},
    "spaced-quotes": {"text": "« Il pleut. » Nous restons ici.", "sentences": 2},
    "capitals": {"text": "A DOG RUNS ON THE BEACH.", "keeps": ["HUND", "STRAND"]},
    "bare-number": {"text": "42", "gives": "42"},
    "rule": {"text": "***", "gives": "***"},
    "only-a-url": {"text": "https://example.org/a_b?c=1", "gives": "https://example.org/a_b?c=1"},
    "long-number": {
        "text": "A runner with the number 4817 crosses the street.",
        "keeps": ["4817", "Straße"],
    },
    "url": {
        "text": "A man reads https://example.org/news on a bench.",
        "keeps": ["https://example.org/news", "Mann", "Bank"],
    },
    "address": {
        "text": "A woman writes to info@example.org in a park.",
        "keeps": ["info@example.org", "Frau"],
    },
    "printf": {
        "text": "%s and %d dogs run on the beach.",
        "keeps": ["%s", "%d", "Strand"],
        "in_order": ["%s", "%d"],
    },
    "braces": {"text": "{name} throws a ball to {0}.", "keeps": ["{name}", "{0}", "Ball"]},
    "percent-is-text": {"text": "A sign says 50% discount.", "keeps": ["50", "Schild"]},
    "tag-pair": {
        "text": "A <b>dog</b> runs on the beach.",
        "gives": "Ein <b>Hund</b> rennt am Strand.",
    },
    "tag-moves": {
        "text": 'A man is <a href="x.html">reading</a> a <i>book</i>.',
        "keeps": ['<a href="x.html">liest</a>', "<i>Buch</i>"],
    },
    "numbered-list": {
        "text": "1. A dog runs on the beach.\n2. A man sits on a bench.",
        "options": {"keep_lines": True},
        "lines": ["1. ", "2. "],
    },
    "layout": {
        "text": "  A dog runs on the beach.\n\n- A man sits on a bench. ",
        "options": {"keep_lines": True},
        "lines": ["  Ein", "", "- Ein"],
        "ends": ". ",
    },
    "list-by-default": {
        "text": "1. A girl jumps.\n2. A boy runs.\n\n• A dog swims",
        "lines": ["1. ", "2. ", "", "• "],
    },
    "wrapped-sentence": {
        "text": "A woman in a red coat is\nreading a book on a\nbench in the park.",
        "same_words_as": "A woman in a red coat is reading a book on a bench in the park.",
        "lines": ["", "", ""],
    },
    "lines-without-stops": {
        "text": "a dog runs\na cat sleeps\na man sings",
        "in_order": ["Hund", "\n", "Katze", "\n"],
    },
    "glossary": {
        "text": "A dog runs on the beach.",
        "options": {"glossary": {"dog": "Vierbeiner"}},
        "keeps": ["Vierbeiner", "Strand"],
        "lacks": ["Hund"],
    },
    "rst-literals": {
        "text": "A man reads ``alpha`` and a woman reads ``beta``.",
        "keeps": ["``alpha``", "``beta``"],
        "lacks": ["a woman reads"],
    },
    "rst-role": {"text": "A man reads :doc:`intro` on a bench.", "keeps": [":doc:`intro`"]},
    "entity-in-word": {
        "text": "The dog doesn&#39;t run on the beach.",
        "same_as": "The dog doesn't run on the beach.",
    },
    "entity-spacing": {"text": "A man writes &lt;table&gt; on a wall.", "matches": "&lt;\\w+&gt;"},
    "stand-in-digit": {
        "text": "A PS2 console lies next to {player_name}.",
        "keeps": ["{player_name}"],
        "matches": "^(?!.*PS[ -]?\\{)",
    },
    "percent-name": {"text": "A man waves at %name% in a park.", "keeps": ["%name%"]},
    "colon-dollar-placeholder": {
        "text": "A man gives :count apples to :name.",
        "keeps": [":count", ":name"],
    },
    "option": {"text": "A man types --output-file on a laptop.", "keeps": ["--output-file"]},
    "path": {
        "text": "A man opens C:\\Users\\Public\\notes.txt on a laptop.",
        "keeps": ["C:\\Users\\Public\\notes.txt"],
    },
    "icu": {
        "text": "{n, plural, one {# dog runs} other {# dogs run}} on the beach.",
        "matches": r"^[^{}]*\{n, plural, one \{[^{}]*#[^{}]*\} other \{[^{}]*#[^{}]*\}\}[^{}]*$",
        "lacks": ["dogs run"],
    },
    "markdown-emphasis": {
        "text": "A **black dog** runs on the beach.",
        "matches": "^[^*]*\\*\\*\\w[^*]*\\w\\*\\*[^*]*$",
        "lacks": ["black dog"],
    },
    "emoji": {"text": "A dog runs on the beach 🐕", "keeps": ["🐕"]},
    "code-element": {
        "text": "A man types <code>make clean</code> on a laptop.",
        "keeps": ["<code>make clean</code>"],
    },
    "mention": {"text": "A dog runs on the beach with @red_fox.", "keeps": ["@red_fox"]},
    "unspellable-name": {"text": "A man from Łódź sits on a bench.", "keeps": ["Łódź"]},
    "symbol-changes-value": {"text": "A boy writes 10² on a board.", "keeps": ["10²"]},
    "currency": {
        "text": "A man pays ¥980 for a book.",
        "keeps": ["980"],
        "matches": "¥|Yen|JPY|Yuan",
    },
    "minus": {"text": "A sign shows −250 points.", "matches": "(?:[-−–]|[Mm]inus )250"},
    "bare-domain": {
        "text": "A man reads example.org/red-house on a bench.",
        "keeps": ["example.org/red-house"],
    },
    "glossary-acronym": {
        "text": "A dog catches a ball and carries it.",
        "options": {"glossary": {"IT": "EDV"}},
        "same_as": "A dog catches a ball and carries it.",
    },
    "glossary-two-cases": {
        "text": "A man from Apple eats an apple.",
        "options": {"glossary": {"Apple": "Apple", "apple": "Boskoop"}},
        "keeps": ["Apple", "Boskoop"],
    },
    "glossary-first-word": {
        "text": "Small dogs run on the beach.",
        "options": {"glossary": {"small": "winzige"}},
        "matches": "^(?:Winzige|[A-ZÄÖÜ]\\w+.* winzige)",
    },
    "touching-tags": {
        "text": "<li><b>A dog runs</b><b>A man sings</b></li>",
        "matches": "^<li><b>[^<]*Hund[^<]*</b><b>[^<]*Mann[^<]*</b></li>$",
    },
    "template-branches": {
        "text": "{% if x %}A dog runs.{% else %}A cat sleeps.{% endif %}",
        "matches": "^\\{% if x %\\}[^{]*Hund[^{]*\\{% else %\\}[^{]*Katze[^{]*\\{% endif %\\}$",
    },
    "unit-in-capitals": {"text": "A DOG HAS 500GB.", "keeps": ["500GB"]},
    "clock": {"text": "A man arrives at 12:30:45.", "keeps": ["12:30:45"]},
    "braces-with-space": {"text": "A man waves at {first name}.", "keeps": ["{first name}"]},
    "written-newline": {
        "text": "A dog runs.\\nA man sings.",
        "in_order": ["Hund", "\\n", "Mann"],
        "keeps": ["Hund", "\\n", "Mann"],
    },
    "placeholder-with-unit": {"text": "A dog jumps over a %dpx wall.", "keeps": ["%dpx"]},
    "tenth-argument": {"text": "A man gives %1 to %10.", "matches": "^(?=.*%1(?!\\d))(?=.*%10\\b)"},
    "linked-image": {
        "text": "A man holds [![dog](a.png)](https://example.org).",
        "matches": "\\[!\\[[^\\]]*\\]\\(a\\.png\\)\\]\\(https://example\\.org\\)",
    },
    "bbcode-before-brackets": {
        "text": "A dog runs [i](a man sings)[/i].",
        "matches": "\\[i\\][^\\[]*Mann[^\\[]*\\[/i\\]",
    },
    "weblate-mask": {"text": "A man gives [X7X] to [X15X].", "keeps": ["[X7X]", "[X15X]"]},
    "glossary-not-in-names": {
        "text": "A man opens dog.py on a laptop.",
        "options": {"glossary": {"dog": "Vierbeiner"}},
        "keeps": ["dog.py"],
        "lacks": ["Vierbeiner"],
    },
    "glossary-whole-words": {
        "text": "A man eats a hotdog.",
        "options": {"glossary": {"dog": "Vierbeiner"}},
        "same_as": "A man eats a hotdog.",
    },
}


@pytest.fixture(scope="module")
def shipped():
    return kformer.load(PRETRAINED)


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_in_python(shipped, case):
    (result,) = shipped.search([case["text"]], **case.get("options", {}))
    text = result.translation
    assert text == (
        shipped.translate(case["same_as"]) if "same_as" in case else case.get("gives", text)
    )
    assert (
        "same_words_as" not in case
        or text.split() == shipped.translate(case["same_words_as"]).split()
    )
    assert all(text.count(part) == 1 for part in case.get("keeps", [])), text
    assert not any(part in text for part in case.get("lacks", [])) and text.endswith(
        case.get("ends", "")
    ), text
    assert re.search(".*".join(map(re.escape, case.get("in_order", []))), text), text
    assert re.search(case.get("matches", ""), text), text
    if "lines" in case:
        assert all(
            line.startswith(start)
            for line, start in zip(text.split("\n"), case["lines"], strict=True)
        ), text
    if "sentences" in case:
        assert (
            shipped.search([case["text"]], max_source_length=1024)[0].ids.count(END)
            == case["sentences"]
        )


needs_2_20 = pytest.mark.skipif(
    not SERVING_PYTHON.exists(), reason="`make test-all` installs TensorFlow 2.20"
)
TEXTS = [case["text"] for case in CASES.values()]


def translated_in_2_20(export):
    version, (answer,) = through_cpp(export, [("serving_default", {"text": TEXTS})], SERVING_PYTHON)
    assert version.startswith("2.20.")
    return answer["translation"]


@pytest.mark.slow
@needs_2_20
def test_tensorflow_2_20_gives_the_same(shipped, shipped_export):
    assert translated_in_2_20(shipped_export) == shipped.translate(TEXTS)


@pytest.mark.slow
@needs_2_20
@pytest.mark.release
def test_tensorflow_2_20_gives_the_same_with_a_glossary(shipped, tmp_path):
    glossary = {"dog": "Vierbeiner"}
    export = kformer.export(PRETRAINED, tmp_path, glossary=glossary)
    assert translated_in_2_20(export) == shipped.translate(TEXTS, glossary=glossary)
