"""Translators that need no model."""

import re
from typing import NamedTuple

from kformer.documents.pipeline import Job
from kformer.support.languages import UNKNOWN_LANGUAGES
from kformer.text.markers import Marked

PROTECTED = r"<[^<>]*>|\{[^{}]*\}|%\w\w+%|https?://\S+|%(?:\(\w+\)|\d\$)?[a-z]|&\w+;"


def shout(text):
    """Upper case, but for what the real translator protects."""
    return re.sub(f"({PROTECTED})|.", lambda found: found[1] or found[0].upper(), text)


class Result(NamedTuple):
    translation: str
    truncated: bool
    faults: tuple = ()
    confidence: float = 0.5


class Fake:
    """Translates with a function or a mapping, and remembers what it was asked."""

    def __init__(self, translate=shout, truncated=()):
        self.translate, self.truncated, self.asked = (
            getattr(translate, "get", translate),
            truncated,
            [],
        )

    def __call__(self, texts, **_):
        rows = [Marked.of([text]) if isinstance(text, str) else text for text in texts]
        self.asked += [row.filled() for row in rows]
        return [Result(self._of(row), row.filled() in self.truncated) for row in rows]

    def _of(self, row):
        return (
            Marked(shout(row.text), row.spans).filled()
            if self.translate is shout
            else self.translate(row.filled())
        )


def fill(path, out, search=None, model=UNKNOWN_LANGUAGES, memory=(), redo_fuzzy=False, **options):
    job = Job(path, out, **options)
    job.check_languages(model)
    job.read_memory(memory)
    return job.run(search or Fake(), redo_fuzzy=redo_fuzzy)


def translated(path, content, search=None, **options):
    """Writes `content` to `path` and gives its translation: bytes for bytes, and text for text."""
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    out = path.with_name(f"out-{path.name}")
    fill(path, out, search, overwrite=True, **options)
    result = without_origins(out.read_bytes())
    return result if isinstance(content, bytes) else result.decode()


def without_origins(content):
    return re.sub(rb"# kformer: from [^\r\n]*(\r\n?|\n)", b"", content)
