"""Random text with spans and tags in it, and what must be true of any translation of it."""

import re
from typing import NamedTuple
from xml.etree import ElementTree

WORDS = ["the", "baker", "sells", "a", "red", "bridge", "my", "sister", "好", "Brücke"]
PLAIN = ["%s", "%d", "%5.2f", "%lu", "%x"]
OTHERS = [
    "%2$s",
    "%(who)s",
    "{0}",
    "{name}",
    "{{ user.name }}",
    "${price}",
    "{1:>8}",
    "&amp;",
    "4817",
    "90210",
]
OTHERS += ["https://example.org/a_(b)?c=1#d", "first.last@example.org", "31415926535897932384626"]
OTHERS += [
    "%name%",
    ":count",
    "[X7X]",
    "--max-depth",
    "/usr/bin/env",
    "notes.txt",
    "snake_case",
    "`make it`",
]
UNSPELLABLE = ["Łódź", "10²", "🐕", "₹4500"]
GLOSSARY = {"baker": "Konditor", "red bridge": "Rialto di Venezia", "bridge": "Steg", "好": "gut"}


class Sample(NamedTuple):
    text: str
    spans: list[str]
    tree: tuple  # of tags: each is its name and its children


def sample(generator, tags=True, more=()):
    """No span and no tag comes twice, and the first word keeps the text from being copied."""
    spans = generator.sample([*PLAIN, *OTHERS, *more], generator.randint(0, 4))
    waiting, names = (
        list(spans),
        iter(["b", "i", "u", "em", "span", "sub", "sup", "mark", "q", "s"]),
    )

    def run(depth):
        words, children = [], []
        for _ in range(generator.randint(0 if depth else 1, 4)):
            kind = generator.random()
            if kind < 0.3 and waiting:
                words.append(waiting.pop(0))
            elif kind < 0.55 and tags and depth < 3 and (name := next(names, None)):
                inner, below = run(depth + 1) if kind < 0.5 else (None, ())
                words.append(f"<{name}/>" if inner is None else f"<{name}>{inner}</{name}>")
                children.append((name, below))
            else:
                words.append(generator.choice(WORDS) + generator.choice(["", "", "", ",", ". The"]))
        return " ".join(words), tuple(sorted(children))

    text, tree = run(0)
    return Sample(" ".join(["sells", text, *waiting]), spans, tree)


def tree_of(text):
    """As an XML parser sees it, which refuses tags that cross."""

    def children(element):
        return tuple(sorted((child.tag, children(child)) for child in element))

    return children(
        ElementTree.fromstring("<all>" + "".join(re.findall(r"</?[a-z]+/?>", text)) + "</all>")
    )


def check(source, translation):
    for span in source.spans:
        whole = (
            rf"(?<![0-9]){span}(?![0-9])"
            if span.isdigit()
            else re.escape(span) + r"(?![\w/])" * ("example" in span)
        )
        assert len(re.findall(whole, translation)) == 1, (span, source.text, translation)
    assert re.findall(r"%[0-9.]*l?[a-z](?!ame)", translation) == [
        s for s in source.spans if s in PLAIN
    ], translation
    assert tree_of(translation) == source.tree, (source.text, translation)
