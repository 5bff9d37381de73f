"""Translators that need no model."""

import re
from types import SimpleNamespace

from kformer.documents.pipeline import Job
from kformer.languages import UNKNOWN_LANGUAGES
from kformer.text.markers import Parsed

PROTECTED = r"<[^<>]*>|\{[^{}]*\}|%(?:\(\w+\)|\d\$)?[a-z]|&\w+;"


def shout(text):
    """Upper case, but for what the real translator protects."""
    return re.sub(f"({PROTECTED})|.", lambda found: found[1] or found[0].upper(), text)


class Fake:
    """Translates with a function or a mapping, and remembers what it was asked."""

    def __init__(self, translate=shout, truncated=()):
        self.translate, self.truncated, self.asked = getattr(translate, "get", translate), truncated, []

    def __call__(self, texts):
        rows = [text if isinstance(text, Parsed) else Parsed(text) for text in texts]
        self.asked += [row.text for row in rows]
        return [SimpleNamespace(translation=self._of(row), truncated=row.text in self.truncated) for row in rows]

    def _of(self, row):
        translation = self.translate(row.text)
        for start, stop, *_ in row.spans if self.translate is shout else ():
            translation = translation.replace(row.text[start:stop].upper(), row.text[start:stop])
        return translation


def fill(path, out, search=None, model=UNKNOWN_LANGUAGES, **options):
    job = Job(path, out, **options)
    job.check_languages(model)
    return job.run(search or Fake())


def translated(path, content, search=None, **options):
    """Writes `content` to `path` and gives its translation: bytes for bytes, and text for text."""
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    out = path.with_name(f"out-{path.name}")
    fill(path, out, search, overwrite=True, **options)
    return out.read_bytes() if isinstance(content, bytes) else out.read_bytes().decode()
