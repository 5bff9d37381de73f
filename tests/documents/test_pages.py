"""Markdown and HTML, read back by markdown-it and html5lib, which kformer does not use."""

import random
import re
import tomllib

import html5lib
import pytest
import yaml
from markdown_it import MarkdownIt

from kformer.support.languages import Languages
from tests.documents.fakes import Fake, fill, translated

GERMAN = Languages("en", "de")
MARKDOWN = """---
title: {0} {1}
lang: {2}
tags: [dog]
---
# {0} {{#top}}

> 1. {0} **{1} `code`** [{0}](a_b.md "title") ![{1}](a.png) <https://a.org/x> {{{{ site.name }}}}\\
>    {0} <kbd>del</kbd> [{1}][label] \\*{0}\\*[^1]

| {0} | {1} \\| `x` |
|---|---|

```sh
make all
```

:::note
- [ ] {0} ~~{1}~~ https://a.org/a_b_c

<p align="center">{0} <b>{1}</b></p>

[label]: https://a.org

[^1]: {0}
"""
PAGE = """<!DOCTYPE html><html lang={2}><head><meta charset="utf-8"><title>{0}</title>
<meta name="description" content='{0} "{1}"'><meta name="robots" content="index">\
<style>p {{ a: b }}</style></head>
<body><script>if (a < b) go("<p>dog")</script><!-- dog -->
<p class=dog>{0} &amp; <a href="dog.html" title="{1}">{1} <img src=a.png alt="{0}"></a>\
<br>{0} <code>a <b>b</b></code>
<p translate="no">dog <b>dog</b><p>{0} <span translate=no>dog</span> {{{{ a > b }}}}&nbsp;{1}
<ul><li><a href=a>{0}</a> <a href=b>{1}</a><li>{0}</ul><pre>dog</pre>
<a href=a><h2>{0}</h2></a><input type=submit value="{0}">\
<input name=dog value="dog" placeholder="{1}">
"""


def rendered(text):
    return MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(text)


def structure(page):
    tree = html5lib.parse(page, namespaceHTMLElements=False)
    return sorted(
        (x.tag, x.get("href", ""), x.get("src", ""), len(x))
        for x in tree.iter()
        if isinstance(x.tag, str)
    )


def shown(page):
    return "".join(html5lib.parse(page).itertext()).strip()


def without_anchors(page):
    return re.sub(r'<p><a id="[^"]*"></a></p>\n', "", page)


def filled(path, source):
    """Return a page in capitals, what the model was asked, and how many passages were left."""
    path.write_bytes(source.encode())
    out = path.with_name(f"out-{path.name}")
    search = Fake()
    counts = fill(path, out, search)
    return out.read_bytes().decode(), " ".join(search.asked), sum(counts.left.values())


def shouting_words(text):
    return re.sub("salt|pepper", lambda word: word[0].upper(), text)


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("name", "template"), [("a.MD", MARKDOWN), ("a.html", PAGE)], ids=["markdown", "html"]
)
def test_only_the_prose_and_the_language_change(tmp_path, name, template, end):
    template = "\ufeff" + template.replace("\n", end)
    search = Fake(lambda text: shouting_words(text).replace("dog", "HUND"))
    result = translated(
        tmp_path / name, template.format("é salt", "pepper", "en"), search, model=GERMAN
    )
    assert result == template.format("é SALT", "PEPPER", "de")


def test_a_wrapped_paragraph_is_one_text_and_a_label_stays_a_link(tmp_path):
    result = translated(
        tmp_path / "a.md", "- see the\n  [guide]\n\n[guide]: a.md\n", search := Fake()
    )
    assert search.asked == [
        "see the <g2>guide</g2>"
    ] and '<li>SEE THE <a href="a.md">GUIDE</a>' in rendered(result)


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_a_heading_keeps_its_anchor_but_not_in_its_own_text(tmp_path, end):
    source = (
        "# Get `it` now!\n| a |\n|---|\n## Get it now\n## Get {#own}\n## Same\n\n"
        "Get it now\n---\n[up](#get-it-now-1)"
    )
    source = source.replace("\n", end)
    page = rendered(
        translated(tmp_path / "a.md", source, Fake(lambda text: text.replace("Get", "Hol")))
    )
    assert re.findall('id="(.*?)"', page) == ["get-it-now", "get-it-now-1", "get-it-now-2"]
    assert without_anchors(page) == rendered(source).replace("Get", "Hol")
    assert page.startswith("<h1>")


@pytest.mark.parametrize("heading", ["> ## A dog", "- ## A dog", "## A dog {{ name }}"])
def test_a_heading_that_can_have_no_anchor_is_reported(tmp_path, heading):
    (tmp_path / "a.md").write_text(heading)
    counts = fill(
        tmp_path / "a.md", tmp_path / "b.md", Fake(lambda text: text.replace("dog", "Hund"))
    )
    assert (tmp_path / "b.md").read_text() == heading.replace("dog", "Hund")
    assert "links to a heading may break" in str(counts)


@pytest.mark.parametrize("frame", ["{}", "- {}", "> # {}", "| {} |\n|---|", "{}\n==="])
def test_no_translation_changes_the_structure(tmp_path, frame):
    generator, signs = (
        random.Random(0),
        ["3. ", "- ", "# ", "> ", "*a*", "_", "`", "|", "[a](b)", "\\", "&amp;", "~~", "a", " #"],
    )
    for _ in range(60):
        text = "".join(
            generator.choices(signs, k=generator.randint(1, 4))
        ).strip() + generator.choice(["", "a"])
        result = rendered(
            translated(tmp_path / "a.md", frame.format("May"), Fake(lambda _, text=text: text))
        )
        assert structure(without_anchors(result)) == structure(rendered(frame.format("May"))), text
        assert shown(result) in (text, text.removesuffix("."), "May"), text


def test_emphasis_that_would_not_close_gives_up_its_punctuation(tmp_path):
    result = translated(
        tmp_path / "a.md", "**Note:** it runs", Fake(lambda _: "<g0>注意：</g0>它运行")
    )
    assert rendered(result) == "<p><strong>注意</strong>：它运行</p>\n"


def test_front_matter_stays_yaml(tmp_path):
    result = translated(
        tmp_path / "a.md",
        "---\ntitle: Dogs\ndescription: >\n  A\n  dog\nx: 1\n---\n",
        Fake(lambda _: 'a: "b" #c'),
    )
    assert yaml.safe_load(result.strip("-\n")) == {
        "title": 'a: "b" #c',
        "description": 'a: "b" #c',
        "x": 1,
    }


@pytest.mark.parametrize("translation", ["Ein Hund", 'Geht\'s "gut" \\ so'])
@pytest.mark.parametrize(
    "written", ["'A dog'", '"A \\u0064og"', "'''\nA dog'''", '"""\nA \\\n  dog"""']
)
def test_each_kind_of_toml_string_is_translated(tmp_path, written, translation):
    page = f"+++\ntitle = {written} # a\nlang = 'en'\n+++\n"
    result = translated(tmp_path / "a.md", page, Fake({"A dog": translation}), model=GERMAN)
    assert tomllib.loads(result.strip("+\n")) == {"title": translation, "lang": "de"}


@pytest.mark.parametrize(
    ("page", "asked"),
    [
        ("restart :material-check: now", ["restart <x1/> now"]),
        ("restart :material-check:{ .big } now", ["restart <x1/> now"]),
        ("at 10:30:45, http://a.b/:c: or a:b:c", ["at 10:30:45, http://a.b/:c: or a:b:c"]),
        ("(see):http://a.b now", ["(see):http://a.b now"]),
        ("# ::: Welcome ::: home", ["::: Welcome ::: home"]),
        ('!!! note "Read this"\n    It runs.', ["It runs.", "Read this"]),
        ('=== "_First_ steps"', ["<g1>First</g1> steps"]),
    ],
)
def test_an_icon_is_a_word_and_a_title_is_a_text_of_its_own(tmp_path, page, asked):
    search = Fake()
    translated(tmp_path / "a.md", page, search)
    numbered_alike = [re.sub(r"(?<=[gx])\d+", "1", text) for text in search.asked]
    assert sorted(numbered_alike) == asked


@pytest.mark.parametrize("head", [b"", b'<meta charset="iso-8859-1">'])
def test_a_page_escapes_what_its_place_or_its_charset_cannot_hold(tmp_path, head):
    page = translated(
        tmp_path / "a.htm", head + b"<p title=dog>a dog", Fake(lambda _: 'ä "犬" < & >')
    )
    paragraph = html5lib.parse(page, namespaceHTMLElements=False).find(".//p")
    assert paragraph.text == paragraph.get("title") == 'ä "犬" < & >'


@pytest.mark.parametrize(
    ("name", "template"),
    [
        (
            "a.html",
            '---\nlayout: dog\n---\n<a href=x {% if dog > 1 %}class="dog"{% endif %}>salt</a>',
        ),
        (
            "a.html",
            "<p>salt <?= $dog->dog ?> <%= dog %> {{ t('dog', {dog: 3}) }} salt</p>"
            "@if (dog) { salt }",
        ),
        ("a.html", '<p translate=no>dog<nav>salt <i class="material-icons">dog</i></nav>'),
        (
            "a.md",
            "[salt]({% link dog.md %}) [salt](a.md){ .dog }\n\n"
            "{% highlight dog %}\ndog\n\ndog\n{% endhighlight %}",
        ),
        (
            "a.md",
            ':::tip salt\nsalt\n:::\n\n!!! dog "salt"\n\nimport dog from "dog";\n\nsalt\n: salt\n',
        ),
        ("a.md", '<div translate="no">\n\ndog\n\n</div>\n\nsalt'),
    ],
)
def test_what_a_template_or_a_site_generator_reads_stays(tmp_path, name, template):
    assert translated(tmp_path / name, template) == template.replace("salt", "SALT")


# In each page, `salt` is prose and `dog` is not.
KNOWN_SYNTAX = [
    'import {\n  dog,\n\n  dog2,\n} from "./dog";\nimport "dog"\n\nsalt',
    "export const Dog = ({dog}) => (\n  <b>\n\n    dog's\n  </b>\n);\n\nexport default dog\n\nsalt",
    "export const dog = `\n\n(dog\n`\n\nsalt",
    "salt {new Date().dog()} salt {dog.map((x) => ({dog: x}))} {'}'} {`dog ${dog}`} salt",
    "{/* dog's }\n\ndog */}\n\nsalt",
    "<Tabs dog={[\n  {label: 'dog'},\n]}\n>\n"
    '  <Tabs.Item dog="dog" {...dog}>\n\n  salt\n\n  </Tabs.Item>\n</Tabs>',
    'salt <Icon name="dog" /> salt <span style={{dog: 1}} {...dog}>salt</span>',
    '{{% dog a="dog" %}}\nsalt\n\nsalt {{< dog\n  a="dog" >}} {{< dog />}} salt',
    "{% if dog %}\nsalt\n{% else %}\nsalt\n{% endif %}\n\n{% comment %}\ndog\n{% endcomment %}",
    "salt {% raw %}{{ dog }}{% endraw %} salt",
    "`{{< dog >}}` salt `{` salt `}` `{{< /dog >}}`\n\n```\n{\n```\n\nsalt\n\n```\n}\n```",
    "salt\n\n    dog {\n\n    }\n\nsalt",
    "$$\ndog\n- dog\n\ndog\n$$\n\nsalt $dog$ \\(\\dog_1\\) \\\\(\\dog\\\\) salt",
    "\\begin{align}\ndog \\\\\n\ndog\n\\end{align}\n\nsalt",
    "> [!dog] salt\n> salt\n\n> [!dog]- salt\n\n> [!NOTE]\n> salt",
    ":::tip[salt]{.dog}\n\nsalt\n\n:::\n\n::: {.dog}\nsalt\n:::\n\n"
    "::dog[dog]{dog}\n\nsalt :dog[dog]",
    '!!! dog "salt"\n\n    salt\n\n    ```\n    dog {\n    ```\n\n'
    '    ??? dog\n        salt\n\n=== "salt"\n\n    salt',
    'salt [[dog]] ![[dog|dog]] [salt](a){target=dog}\n\n[TOC]\n\n*[dog]: dog\n\n--8<-- "dog"',
    "| salt | salt |\n|---|---|\n| {{ dog | dog }} salt | salt \\| salt |",
    "salt \\{\\{ dog \\}\\} salt &#123;&#123; dog &#125;&#125; salt \\<Dog> salt",
    '<div class="mermaid">\n\ndog\n\ndog </div>\n\nsalt',
    # mkdocstrings
    "::: pkg.dog\n    options:\n      show_dog: true\n      heading_level: 2\n\nsalt",
    "salt\n::: dog\n    handler: dog\n\n    options:\n      dog: {\nsalt\n\n::: pkg.dog\nsalt",
    "## ::: pkg.dog\n\n    options:\n      dog: 1\n\n## ::: dog\nsalt",
    ":::tip\n    salt\n\n::: info.dog\n    options:\n      dog: 1\n\nsalt\n:::",
    "!!! dog\n    ::: pkg.dog\n        options:\n          dog: 1\n\n    salt",
    "> ::: pkg.dog\n>     options:\n>       dog: 1\n>\n> salt",
    # Icons
    "salt :material-dog: salt :+1::hot_dog: **:dog: salt** [:dog-24: salt](a) salt :dog:\n\n:dog:",
    "| :dog: | salt :dog:{ .dog } |\n|:-:|:-:|\n\n<p>:dog: salt</p><p>:dog:</p>",
    "---\ntitle: ':cat: salt'\n---\nsalt",
    # Titles
    '!!! dog inline end "salt"  \n    salt\n\n???+ dog "salt `dog` {{ dog }}"\n\n!!!dog "salt"',
    '=== ":dog: salt"\n    salt\n===+ "`dog`"\n    salt\n\n!!! dog ""\n\n??? dog "salt "salt""',
    "```\n!!! dog \"dog\"\n!!! dog 'dog'\n```\n\nsalt",
    # Front matter
    "+++\ntitle = 'salt'\ndescription = ''\n# title = 'dog'\ndog = ', title = dog'\n+++\nsalt",
    "+++\ndog = '''\ntitle = 'dog'\n'''\n  'Title'\t= \"salt\"\n+++\nsalt",
    "---\nTitle: salt\ndescription: null\ndog:\n  title: ''\n---\nsalt",
]
KNOWN_IN_HTML = [
    "<p>salt &#123;&#123; dog &#x7d;&#x7D; salt {dog.dog(1)} \\(\\dog < 1\\) $$dog$$ salt</p>",
    '<html lang="{{ dog }}"><p title="salt {dog}">salt {{ dog\n| dog("<b>") }}</p>',
    "{% block dog %}<p>salt</p>{% endblock %}{{#dog}}<p>salt</p>{{/dog}}{#if dog}salt{/if}",
    "<style>a {</style><p>salt</p><script>}</script><code>{</code> salt <code>}</code>",
]
UNKNOWN_SYNTAX = [
    ("a.md", "{{< dog >}}\ndog\n\n{{< dog >}}dog{{< /dog >}}\ndog\n{{< /dog >}}\n\nsalt"),
    ("a.md", "{{% dog %}}\ndog\n{{% /dog %}}\n\nsalt"),
    ("a.md", "salt {{< dog >}}dog{{< /dog >}} salt"),
    ("a.md", "{% dog %}\ndog\n{% enddog %}\n\nsalt"),
    ("a.md", "{% dog %}\n\ndog\n\n{% /dog %}\n\nsalt"),
    ("a.md", '<CodeBlock language="js">\ndog\n</CodeBlock>\n\nsalt'),
    ("a.md", "<Dog>\n\n    dog\n\n</Dog>\n\nsalt"),
    ("a.md", "::: dog\ndog\n:::\n\nsalt"),
    ("a.md", "{dog && (\n\n  dog\n\n)}\n\nsalt"),
    ("a.md", "dog { dog\n\nsalt"),
    ("a.md", "salt \\[dog\\] salt"),
    ("a.md", 'dog <a\n  href="dog"\n>salt'),
    ("a.md", "salt\n\nexport const dog = {\n\ndog"),
    ("a.md", "> <div>\n> dog\n\nsalt"),
    ("a.md", "::: pkg.dog\n    dog dog\n\nsalt"),
    ("a.md", "::: pkg.dog\n    options:\n      heading: dog\n\nsalt"),
    ("a.md", "!!! dog 'dog'\n    salt"),
    ("a.md", '!!! dog "dog" dog\n    salt'),
    ("a.md", "---\ntitle: dog: dog\n---\nsalt"),
    ("a.md", "---\ntitle: &a dog\n---\nsalt"),
    ("a.md", "---\na: &a dog\ntitle: *a\n---\nsalt"),
    ("a.md", "---\ndescription:\n  - dog\n---\nsalt"),
    ("a.md", "---\ntitle: salt\nseo:\n  - title: dog\n---\nsalt"),
    ("a.md", "+++\ntitle = 'dog\n+++\nsalt"),
    ("a.md", '+++\ntitle = "dog\\q"\n+++\nsalt'),
    ("a.md", "+++\nseo.title = 'dog'\n+++\nsalt"),
    ("a.md", "+++\nseo = { description = 'dog' }\n+++\nsalt"),
    ("a.html", "---\ntitle: dog\n---\n<p>salt"),
    ("a.html", "{% blocktrans %}<p>dog</p>{% endblocktrans %}<p>salt"),
    ("a.html", "<ul>{dog.map(dog => <li>salt</li>)}</ul>"),
]


@pytest.mark.parametrize("end", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("name", "page", "left"),
    [
        *(("a.md", page, 0) for page in KNOWN_SYNTAX),
        *(("a.html", page, 0) for page in KNOWN_IN_HTML),
        *((name, page, 1) for name, page in UNKNOWN_SYNTAX),
    ],
)
def test_the_model_sees_only_prose_and_what_may_hold_more_is_reported(
    tmp_path, name, page, left, end
):
    page = page.replace("\n", end)
    result, asked, reported = filled(tmp_path / name, page)
    assert "dog" not in asked.lower()
    assert result == page.replace("salt", "SALT")
    assert reported == left


def test_a_paragraph_that_only_starts_like_a_module_is_prose(tmp_path):
    page = "import duties are high\n\nexport the file\n"
    assert translated(tmp_path / "a.md", page) == page.upper()


@pytest.mark.parametrize("name", ["a.md", "a.html"])
def test_references_and_escapes_come_back_as_they_were_written(tmp_path, name):
    page = (
        "salt &lt;b&gt; &#37; &#x24; &quot;salt&quot; &copy; &amp;amp; "
        "\\* \\# \\\\ \\` C:\\salt &#123; salt"
    )
    assert translated(tmp_path / name, page, Fake(shouting_words)) == shouting_words(page)


@pytest.mark.parametrize("name", ["a.md", "a.html"])
def test_a_letter_is_spelled_as_in_the_source(tmp_path, name):
    result = translated(
        tmp_path / name, "the caf&eacute;&rsquo;s door", Fake({"the café’s door": "Tür vom Café’s"})
    )
    assert result.endswith("Caf&eacute;&rsquo;s")


@pytest.mark.parametrize(
    ("page", "asked"),
    [
        ("<p><b>A man is</b><i> singing</i>", ["<g0>A man is</g0><g3> singing</g3>"]),
        ("<p><span>A man</span> <a href=a>sings</a>", ["<g0>A man</g0> <g4>sings</g4>"]),
        ("<p><a href=a>Home</a> | <a href=b>Help</a>", ["Help", "Home"]),
        ("<p><b><i>A man</i></b> <code>x</code>", ["A man"]),
    ],
)
def test_inline_elements_are_one_sentence_unless_they_are_links_side_by_side(tmp_path, page, asked):
    search = Fake()
    translated(tmp_path / "a.html", page, search)
    assert sorted(search.asked) == asked


def test_any_mix_of_markup_is_rendered_as_its_source_is(tmp_path):
    pieces = [" salt "] * 8 + [
        "\n",
        "\n\n",
        "# ",
        "> ",
        "- ",
        "1. ",
        "  \n",
        "](u)",
        "][l]",
        "[l][]",
        "http://a.b/c_d",
    ]
    pieces += [
        "*",
        "**",
        "_",
        "`",
        "[",
        "]",
        "![",
        "\\",
        "\\*",
        "\\{",
        "&amp;",
        "&#123;",
        "& ",
        "{",
        "}",
        "$$",
    ]
    pieces += ["{{ a }}", "{% if a %}", "{% endif %}", "<b>", "</b>", "<Ab>", "</Ab>", "<div>"]
    generator = random.Random(0)
    for _ in range(200):
        source = "".join(generator.choices(pieces, k=generator.randint(2, 12))) + "\n\n[l]: u\n"
        result = translated(tmp_path / "a.md", source, Fake(shouting_words))
        expected = rendered(source)
        assert structure(without_anchors(rendered(result))) == structure(expected), source
        assert shown(rendered(result)).lower().split() == shown(expected).lower().split(), source
