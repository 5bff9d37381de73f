"""What each long pattern must match as a whole, and what it must not."""

import html

import pytest

from kformer.protection import markup, references, stand_ins, words
from kformer.protection.guards import UNGUARDING
from kformer.text.patterns import compiled, replace

DEEPEST = "{" * markup.BRACE_DEPTH + "a?" + "}" * markup.BRACE_DEPTH

TABLE = {
    "printf": (
        markup.PRINTF,
        [
            "%s",
            "%%",
            "%-5.2f",
            "%1$s",
            "%(a.b)d",
            "%#@dogs@",
            "%12$#@dogs_2@",
            "%PATH%",
            "%L1",
            "%<PRIu64>",
            "%10",
        ],
        ["%", "% d", "%1$", "%#@dogs", "%()s", "%100"],
    ),
    "braces": (
        markup.BRACES,
        ["{}", "{{ a }}", "${a}", "$t(a)", "{'@'}", "{f(a, {b: 1})}", "{a\nb}", DEEPEST],
        ["{", "{a", "{a}}", "{a} {b}", "{" + DEEPEST + "}"],
    ),
    "reference": (
        references.ENTITY,
        ["&lt;", "&#60;", "&#x3C;", "&amp;lt;"],
        ["&", "&a;", "&lt", "& lt;", "&#;"],
    ),
    "mask": (
        markup.MASK,
        ["[X7X]", "&lt;/b&gt;", "[[a.b]]", "*|NAME|*"],
        ["[X]", "[[a b]]", "*|name|*"],
    ),
    "linked message": (
        markup.LINKED_MESSAGE,
        ["@:key", "@:a.b-c.d_e", "@.lower:a.b", "@:{'a b'}", "@:{name}", "@:(a.b)", "@:list[0]"],
        ["@key", "@:", "@: key", "@:key.", "@.:key"],
    ),
    "order": (
        markup.HAS_ORDER,
        ["%s", "{}", "{:>8}", '<a href="%s">'],
        ["%1$s", "{0}", "%(a)s", "{'@'}"],
    ),
    "link": (
        markup.LINKS,
        [
            "https://a.de/b_(c)?d[e]=1",
            "www.a.de",
            "mailto:a@b.de",
            "a.b+c@d.co.uk",
            "http://[::1]/路径",
        ],
        ["https://a.de.", "http://", "a.de", "a@b", "www.a.de b"],
    ),
    "number": (
        markup.NUMBERS,
        ["100", "A320", "500GB", "1,299.99", "2026-01-05"],
        ["99", "1.5", "1 000", "100."],
    ),
    "tag": (
        markup.ANGLE_TAG,
        ["<b>", "</0>", '<a b="c>d"/>', "<!-- a -->", "<?a?>"],
        ["< b>", "<b", "<>", "<a<b>"],
    ),
    "verbatim": (
        markup.VERBATIM,
        [
            "<code><b>a</b></code>",
            '<i translate="no" class="notranslate">a</i>',
            "`a b`",
            r"C:\a\b.txt",
            "<a@b.de>",
        ],
        ["<b>a</b>", '<i translate="yes">a</i>', "<code>a", "`a'", r"C:\a."],
    ),
    "icu": (
        markup.ICU,
        ["{n, plural, offset:1 =0 {", "{g, select, male {", "} other {", "}}", "} } other {"],
        ["{n, number}", "{n, plural}", "}", "} two words {"],
    ),
    "date": (
        words.DATE_PATTERN,
        [
            *(
                "MM/DD/YYYY",
                "dd.MM.yy",
                "yyyy-mm-dd",
                "mm/yy",
                "M/d/y",
                "YYYYMMDD",
                "YYYY",
                "HH:mm",
                "h:mm a",
                "mm:ss",
            ),
            *(
                "EEEE, MMMM d, yyyy",
                "Do MMM YYYY",
                "yyyy-MM-dd'T'HH:mm:ssZ",
                "YYYY-MM-DD hh:mm:ss A",
            ),
        ],
        ["mm", "MM", "m/s", "mm/h", "Do", "dd", "my/day", "a yyyy", "yyyy a", "Mmm", "D-Day"],
    ),
    "chunk": (
        words.CHUNK,
        ["dog", "a.b/c", "--a", "f()", "3:30 pm", "\\"],
        ["a b", "dog.", "it's", '"a"'],
    ),
    "not prose": (
        words.NOT_PROSE,
        [
            "a_b",
            "T&Cs",
            "/search?q=1&page=2",
            "a/b/",
            r"\textbf",
            "a.py",
            "--all",
            "@bob",
            "0xFF",
            "12:30",
            "yyyy",
        ],
        ["dog", "and/or", "a/b/c", "well-known", "e.g", "U.S", "12"],
    ),
    "states a number": (
        stand_ins.STATES_NUMBER,
        [
            "%d",
            "%1$.2f",
            "%(n)lu",
            "%dpx",
            "%d%%",
            "%n",
            "{0:.2f}",
            "{:d}",
            "{0:N2}",
            "{n, number}",
            "#",
            "₹45",
            "1:30",
        ],
        [
            "%s",
            "%1",
            "%1$s",
            "%(id)s",
            "%name%",
            "{0}",
            "{count}",
            "{0:>8}",
            "[X7X]",
            "a2.txt",
            "Łódź",
        ],
    ),
}


@pytest.mark.parametrize(("pattern", "matching", "others"), TABLE.values(), ids=TABLE)
def test_a_pattern_matches_what_it_names(pattern, matching, others):
    assert [text for text in matching + others if compiled(pattern).fullmatch(text)] == matching


def test_each_prose_reference_is_found_in_a_word_and_is_a_letter_or_an_apostrophe():
    for guarded, character in references.CHARACTERS.items():
        written = replace(guarded, UNGUARDING)
        assert replace(f"a{written}b", references.GUARDING) == f"a{guarded}b"
        assert html.unescape(written) == character
        assert compiled(references.ANY_CHARACTER).fullmatch(character)
        assert character.isalpha() or character in "'’"
