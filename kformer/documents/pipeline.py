"""Read a document, translate its texts, and write the result in one step."""

import re
from collections.abc import Iterable
from pathlib import Path

from kformer.corpus.lines import TextFile, check_encoding
from kformer.corpus.report import Notes
from kformer.documents.catalogue import Catalogue
from kformer.documents.po_header import declared_charset
from kformer.documents.results import Result, Search
from kformer.documents.source import Source
from kformer.documents.subtitles import Subtitles
from kformer.files import check_writable, write_file
from kformer.messages import KformerError, say
from kformer.text.many import search_all
from kformer.text.sentences import MAX_ROW

Document = Catalogue | Subtitles

_FORMATS = {".po": "po", ".pot": "po", ".srt": "srt", ".vtt": "vtt"}


def read_document(path: Path, encoding: str | None = None, language: str | None = None) -> Document:
    """Finds every fault of the input, so that none shows only after a model has done its work."""
    check_encoding(encoding)
    notes = Notes(str(path))
    file, kind = TextFile(path, encoding, notes), _format(path)
    if kind is None:
        raise KformerError(f"{path} is not named .po, .pot, .srt or .vtt; rename it, or use `kformer translate`.")
    if kind != "po":
        return Subtitles(Source.read(file, notes), kind)
    if not encoding and (declared := declared_charset(file.head.decode("latin-1"))):
        check_encoding(declared, f"{path} declares the unknown encoding")
        file.encoding = declared
    return Catalogue(Source.read(file, notes), language)


def check_output(path: Path, out: Path) -> None:
    """Refuses an `out` that could not take the translation of `path`."""
    if _format(out) not in (None, _format(path)):
        raise KformerError(f"{out} is named as another format than {path}, and none is converted; change its suffix.")
    check_writable(out)


def translate_document(document: Document, search: Search, out: Path) -> list[str]:
    """Writes `out`, which may be the file that was read, and gives the lines of a summary."""
    content, summary = document.translated(_search_all(document.texts(), search))
    write_file(out, content)
    return [f"wrote {out}: {summary}", *document.source.notes.lines()]


def _search_all(texts: Iterable[str], search: Search) -> dict[str, Result]:
    distinct = [text for text in dict.fromkeys(texts) if len(text) <= MAX_ROW]
    say(f"texts to translate: {len(distinct):,}")
    return dict(zip(distinct, search_all(search, distinct, "Translating", lines=True), strict=True))


def _format(path: Path) -> str | None:
    return _FORMATS.get(Path(re.sub(r"\.(gz|bz2|xz|zst)$", "", path.name.lower())).suffix)
