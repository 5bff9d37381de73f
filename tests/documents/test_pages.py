"""Markdown and HTML, read back by markdown-it and html5lib, which kformer does not use."""

import random
import re

import html5lib
import pytest
import yaml
from markdown_it import MarkdownIt

from kformer.languages import Languages
from tests.documents.fakes import Fake, translated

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
<meta name="description" content='{0} "{1}"'><meta name="robots" content="index"><style>p {{ a: b }}</style></head>
<body><script>if (a < b) go("<p>dog")</script><!-- dog -->
<p class=dog>{0} &amp; <a href="dog.html" title="{1}">{1} <img src=a.png alt="{0}"></a><br>{0} <code>a <b>b</b></code>
<p translate="no">dog <b>dog</b><p>{0} <span translate=no>dog</span> {{{{ a > b }}}}&nbsp;{1}
<ul><li><a href=a>{0}</a> <a href=b>{1}</a><li>{0}</ul><pre>dog</pre>
<a href=a><h2>{0}</h2></a><input type=submit value="{0}"><input name=dog value="dog" placeholder="{1}">
"""


def rendered(text):
    return MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(text)


def structure(page):
    tree = html5lib.parse(page, namespaceHTMLElements=False)
    return sorted((x.tag, x.get("href", ""), x.get("src", ""), len(x)) for x in tree.iter() if isinstance(x.tag, str))


def shown(page):
    return "".join(html5lib.parse(page).itertext()).strip()


def shouting_words(text):
    return re.sub("salt|pepper", lambda word: word[0].upper(), text)


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(("name", "template"), [("a.MD", MARKDOWN), ("a.html", PAGE)], ids=["markdown", "html"])
def test_only_the_prose_and_the_language_change(tmp_path, name, template, end):
    template = "\ufeff" + template.replace("\n", end)
    search = Fake(lambda text: shouting_words(text).replace("dog", "HUND"))
    result = translated(tmp_path / name, template.format("é salt", "pepper", "en"), search, model=GERMAN)
    assert result == template.format("é SALT", "PEPPER", "de")


def test_a_wrapped_paragraph_is_one_text_and_a_label_stays_a_link(tmp_path):
    result = translated(tmp_path / "a.md", "- see the\n  [guide]\n\n[guide]: a.md\n", search := Fake())
    assert search.asked == ["see the <g2>guide</g2>"] and '<li>SEE THE <a href="a.md">GUIDE</a>' in rendered(result)


def test_headings_keep_their_anchors(tmp_path):
    source = "# Get `it` now!\n\nGet it now\n---\n\n[up](#get-it-now-1)\n"
    page = rendered(translated(tmp_path / "a.md", source, Fake(lambda text: text.replace("Get", "Hol"))))
    assert re.findall('id="(.*?)"', page) == ["get-it-now", "get-it-now-1"] and 'href="#get-it-now-1"' in page


@pytest.mark.parametrize("frame", ["{}", "- {}", "> # {}", "| {} |\n|---|", "{}\n==="])
def test_no_translation_changes_the_structure(tmp_path, frame):
    generator, signs = (
        random.Random(0),
        ["3. ", "- ", "# ", "> ", "*a*", "_", "`", "|", "[a](b)", "\\", "&amp;", "~~", "a", " #"],
    )
    for _ in range(60):
        text = "".join(generator.choices(signs, k=generator.randint(1, 4))).strip() + generator.choice(["", "a"])
        result = rendered(translated(tmp_path / "a.md", frame.format("May"), Fake(lambda _, text=text: text)))
        assert structure(result.replace('<a id="may"></a>', "")) == structure(rendered(frame.format("May"))), text
        assert shown(result) in (text, text.removesuffix("."), "May"), text


def test_emphasis_that_would_not_close_gives_up_its_punctuation(tmp_path):
    result = translated(tmp_path / "a.md", "**Note:** it runs", Fake(lambda _: "<g0>注意：</g0>它运行"))
    assert rendered(result) == "<p><strong>注意</strong>：它运行</p>\n"


def test_front_matter_stays_yaml(tmp_path):
    result = translated(
        tmp_path / "a.md", "---\ntitle: Dogs\ndescription: >\n  A\n  dog\nx: 1\n---\n", Fake(lambda _: 'a: "b" #c')
    )
    assert yaml.safe_load(result.strip("-\n")) == {"title": 'a: "b" #c', "description": 'a: "b" #c', "x": 1}


@pytest.mark.parametrize("head", [b"", b'<meta charset="iso-8859-1">'])
def test_a_page_escapes_what_its_place_or_its_charset_cannot_hold(tmp_path, head):
    page = translated(tmp_path / "a.htm", head + b"<p title=dog>a dog", Fake(lambda _: 'ä "犬" < & >'))
    paragraph = html5lib.parse(page, namespaceHTMLElements=False).find(".//p")
    assert paragraph.text == paragraph.get("title") == 'ä "犬" < & >'


@pytest.mark.parametrize(
    ("name", "template"),
    [
        ("a.html", '---\nlayout: dog\n---\n<a href=x {% if dog > 1 %}class="dog"{% endif %}>salt</a>'),
        ("a.html", "<p>salt <?= $dog->dog ?> <%= dog %> {{ t('dog', {dog: 3}) }} salt</p>@if (dog) { salt }"),
        ("a.html", '<p translate=no>dog<nav>salt <i class="material-icons">dog</i></nav>'),
        (
            "a.md",
            "[salt]({% link dog.md %}) [salt](a.md){ .dog }\n\n{% highlight dog %}\ndog\n\ndog\n{% endhighlight %}",
        ),
        ("a.md", ':::dog salt\nsalt\n:::\n\n!!! dog "dog"\n\nimport dog from "dog";\n\nsalt\n: salt\n'),
        ("a.md", '<div translate="no">\n\ndog\n\n</div>\n\nsalt'),
    ],
)
def test_what_a_template_or_a_site_generator_reads_stays(tmp_path, name, template):
    assert translated(tmp_path / name, template) == template.replace("salt", "SALT")
