"""The report as a browser lays it out. One page holds most cases, since a browser starts slowly."""

import pytest

from kformer.support.pages import direction
from tests.browser import open_page

NAME = "Massachusetts Institute of Technology Media Laboratory"
PLACEHOLDERS = ["%s", "%1$d", "{name}", "<b>", "%user%", ":count"]
SAME_START = "كلمة " * 300
FOURTEEN = " ".join(f"{{{number}}}" for number in range(14))

ROWS = {  # the source, the reference, and the two translations
    "name": (f"Visit {NAME}", f"زر {NAME}", f"زوروا {NAME}", f"اذهب {NAME}"),
    "placeholders": (
        "Hi " + " and ".join(PLACEHOLDERS),
        "مرحبا",
        "مرحبا " + " مع ".join(PLACEHOLDERS),
        "أهلا",
    ),
    "long": ("Long", f"{SAME_START}صباح", f"{SAME_START}صباح", f"{SAME_START}مساء"),
    "tie": ("Tie", "تعادل", "خخخ", "ضضض"),
    "fourteen": (f"Many {FOURTEEN}", "كثير", "كثير", f"عدد {FOURTEEN}"),
    "spelled": ("Take 3 now", "خذ ثلاثة الآن", "خذ ثلاثة الآن", "خذ الآن"),
}

LEFT_EDGES = """(element, text) => {
  const nodes = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
  const characters = [];
  while (nodes.nextNode()) {
    for (let place = 0; place < nodes.currentNode.length; place++) {
      characters.push([nodes.currentNode, place]);
    }
  }
  const start = element.textContent.indexOf(text);
  return characters.slice(start, start + text.length).map(([node, place]) => {
    const range = new Range();
    range.setStart(node, place);
    range.setEnd(node, place + 1);
    return range.getBoundingClientRect().left;
  });
}"""


def write(path, lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    return path


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    from kformer.cli.evaluate import evaluate

    folder = tmp_path_factory.mktemp("report")
    corpus = write(folder / "test.tsv", ["en\tar", *("\t".join(row[:2]) for row in ROWS.values())])
    ours = write(folder / "exp1/out/hyp.ar", [row[2] for row in ROWS.values()])
    other = write(folder / "exp2/out/hyp.ar", [row[3] for row in ROWS.values()])
    evaluate(ours, [corpus], against=other, report=str(folder / "report.html"))
    with open_page((folder / "report.html").as_uri()) as page:
        page.set_viewport_size({"width": 1000, "height": 800})
        yield page
        page.set_viewport_size({"width": 360, "height": 740})


def card(page, row):
    """The first card that compares the two translations of a row."""
    line = list(ROWS).index(row) + 2
    return page.locator("article", has_text=f"line {line} · chrF").first


def style(locator, name):
    return locator.evaluate_all(f"all => all.map(element => getComputedStyle(element).{name})")


def test_a_text_runs_in_the_direction_of_its_language_however_long_a_name_in_it_is(page):
    assert style(card(page, "name").locator("dd"), "direction") == ["ltr", "rtl", "rtl", "rtl"]


@pytest.mark.parametrize("placeholder", PLACEHOLDERS)
def test_a_placeholder_runs_from_left_to_right_inside_arabic(page, placeholder):
    edges = card(page, "placeholders").locator("dd").nth(2).evaluate(LEFT_EDGES, placeholder)
    assert len(edges) == len(placeholder)
    assert edges == sorted(edges)


def test_long_translations_are_shown_where_they_differ(page):
    assert card(page, "long").locator("mark").all_inner_texts() == ["صباح", "مساء"]


def test_a_tie_has_neither_the_colour_of_a_win_nor_that_of_a_loss(page):
    tied = style(card(page, "tie").locator("mark"), "backgroundColor")
    decided = style(card(page, "long").locator("mark"), "backgroundColor")
    assert len(tied) == 2 and len(set(tied)) == 1
    assert len({*tied, *decided}) == 3


def test_two_files_of_one_name_are_named_by_the_folders_that_differ(page):
    assert page.locator("h1").inner_text() == "exp1/out/hyp.ar against exp2/out/hyp.ar"


def test_faults_that_are_not_listed_are_counted(page):
    faults = page.locator("#faults dd", has_text="lost placeholder {0}").inner_text()
    assert faults.count("lost placeholder") == 10
    assert faults.endswith("and 4 more")


def test_numbers_are_checked_in_the_languages_of_the_test_set(page):
    assert page.locator(".faults tr", has_text="A number").locator("td").all_inner_texts() == [
        "0",
        "1",
    ]


@pytest.mark.parametrize(
    ("text", "language", "expected"),
    [
        (f"בקרו {NAME}", "he", "rtl"),
        (f"برو {NAME}", "fa-IR", "rtl"),
        (f"برو {NAME}", "pa-Arab", "rtl"),
        (f"בקרו {NAME}", None, "ltr"),
        ("Say صباح الخير يا صديقي", "en", "ltr"),
        ("Not translated.", "ar", "ltr"),
        ("صباح الخير", "arq", "rtl"),
    ],
)
def test_the_direction_of_a_text(text, language, expected):
    assert direction(text, language) == expected
