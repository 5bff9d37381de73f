"""Read a document, check its languages, translate its texts, and write the result in one step."""

import os
from pathlib import Path

from kformer.corpus.file_names import format_suffix, language_in_name
from kformer.corpus.lines import TextFile, check_encoding
from kformer.corpus.po_header import declared_charset
from kformer.corpus.report import Notes
from kformer.documents.catalogue import Catalogue
from kformer.documents.po_file import PoFile
from kformer.documents.results import Result, Search
from kformer.documents.source import Source
from kformer.documents.subtitles import Subtitles
from kformer.files import StrPath
from kformer.languages import Languages, name_of, parse_language, suits
from kformer.messages import KformerError, say, warn
from kformer.outputs import Output
from kformer.text.glossary import Glossary
from kformer.text.many import search_all
from kformer.text.sentences import MAX_ROW

_FORMATS = {".po": "po", ".pot": "po", ".srt": "srt", ".vtt": "vtt"}


class Job:
    """Making one finds every fault of the input and the output, so that none shows only after a model has loaded."""

    def __init__(
        self, path: Path, out: StrPath, overwrite: bool = False, encoding: str | None = None, to: str | None = None
    ) -> None:
        check_encoding(encoding)
        self._path, self._out, self._encoding, self._overwrite = path, Path(out), encoding, overwrite
        self._to = self._target = None if to is None else parse_language(to, "--to")
        self._file = self._read()
        if _format(self._out) not in (None, _format(path)):
            raise KformerError(
                f"{out} is named as another format than {path}, and none is converted; change its suffix."
            )
        self._is_in_place = os.path.exists(out) and path.samefile(out)  # noqa: PTH110 (`Path.exists` may raise)
        hint = "to fill it, give it as the input too, or else " * (_format(self._out) == "po")
        self._output = Output(out, overwrite or self._is_in_place, hint=hint)

    def check_languages(self, model: Languages) -> None:
        """Refuses a model of other languages than `--to`, the file's header or, failing those, the files' names say."""
        marked, wanted = self._file.languages, "choose a model for that language"
        if not suits(self._to, marked.target):
            raise KformerError(
                f"The Language of {self._path} is {name_of(marked.target)}, not {name_of(self._to)}; leave out --to, "
                "or correct the header."
            )
        if not suits(self._to, model.target):
            raise KformerError(f"--to is {name_of(self._to)}, but the model writes {name_of(model.target)}; {wanted}.")
        for verb, found, own in zip(("reads", "writes"), marked, model, strict=True):
            if not suits(found, own):
                raise KformerError(
                    f"{self._path} is marked as {name_of(found)}, but the model {verb} {name_of(own)}; {wanted}."
                )
        if not self._to:
            self._check_names(model)
        if not model.target:
            warn(
                "the model's languages are not known, so it is not checked that they suit this file; "
                'name them in its config.json, as in "languages": ["en", "de"]'
            )
        named = (
            language_in_name(self._out) if model.target and suits(language_in_name(self._out), model.target) else None
        )
        self._target = self._to or marked.target or named or model.target

    def run(self, search: Search, glossary: Glossary | None = None) -> list[str]:
        """Writes the output, and gives the lines of a summary."""
        results: dict[str, Result] = {}
        while True:
            document = Catalogue(self._file, self._target) if isinstance(self._file, PoFile) else self._file
            texts = [text for text in dict.fromkeys(document.texts()) if len(text) <= MAX_ROW and text not in results]
            say(f"texts to translate: {len(texts):,}")
            results |= zip(texts, search_all(search, texts, "Translating", lines=True), strict=True)
            if not (texts and self._take_edits()):
                break
        if glossary:
            glossary.warn_if_unused(results)
        content, summary = document.translated(results)
        self._output.write(content)
        return [f"wrote {self._output}: {summary}", *self._file.source.notes.lines()]

    def _read(self) -> PoFile | Subtitles:
        path, notes = self._path, Notes(str(self._path))
        file, kind = TextFile(path, self._encoding, notes), _format(path)
        if kind is None:
            raise KformerError(f"{path} is not named .po, .pot, .srt or .vtt; rename it, or use `kformer translate`.")
        if kind != "po":
            return Subtitles(Source(file, notes), kind)
        if not self._encoding and (declared := declared_charset(file.head.decode("latin-1"))):
            check_encoding(declared, f"{path} declares the unknown encoding")
            file.encoding = declared
        return PoFile(Source(file, notes))

    def _take_edits(self) -> bool:
        """Read a catalogue again if someone has saved it meanwhile. If that fails, the result goes beside it."""
        if not (self._is_in_place and isinstance(self._file, PoFile) and self._output.has_changed()):
            return False
        try:
            output, file = Output(self._out, overwrite=True), self._read()
        except KformerError:
            return False
        if is_same_language := file.languages.suit(Languages(None, self._target)):
            self._output, self._file = output, file
            say(f"{self._path} was changed while it was translated; filling its new version")
        return is_same_language

    def _check_names(self, model: Languages) -> None:
        """A name says less than a header, so `--to` overrules it, and `--overwrite` does for the output's."""
        names = {} if self._file.languages.target else {self._out: model.target}
        if not (self._is_in_place or self._file.languages.target or format_suffix(self._path) == ".pot"):
            is_catalogue = isinstance(self._file, PoFile) and not suits(language_in_name(self._path), model.source)
            names[self._path] = model.target if is_catalogue else model.source
        for path, own in names.items():
            if not suits(named := language_in_name(path), own):
                problem = f"{path} is named as {name_of(named)}, but the model translates {model}"
                if not (self._overwrite and path == self._out):
                    raise KformerError(f"{problem}; choose another model or, if the name misleads, add --to.")
                warn(problem)


def _format(path: Path) -> str | None:
    return _FORMATS.get(format_suffix(path))
