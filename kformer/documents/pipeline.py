"""Read a document, check its languages, translate its texts, and write the result in one step."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from kformer.documents.filling import Filling
from kformer.files import StrPath
from kformer.formats.file_names import language_in_name
from kformer.formats.lines import check_encoding
from kformer.formats.opening import document_format, open_document
from kformer.languages import UNKNOWN_LANGUAGES, Languages, name_of, parse_language, suits
from kformer.messages import KformerError, say, warn
from kformer.outputs import Output
from kformer.protection.glossary import Glossary
from kformer.text.chunks import search_all
from kformer.text.markers import Marked


class Job:
    """Making one finds every fault of the input and the output, so that none shows only after a model has loaded."""

    def __init__(
        self, path: Path, out: StrPath, overwrite: bool = False, encoding: str | None = None, to: str | None = None
    ) -> None:
        check_encoding(encoding)
        self._path, self._out, self._encoding, self._overwrite = path, Path(out), encoding, overwrite
        self._to, self._languages = None if to is None else parse_language(to, "--to"), UNKNOWN_LANGUAGES
        self._document = open_document(path, encoding)
        if document_format(self._out) not in (None, document_format(path)):
            raise KformerError(
                f"{out} is named as another format than {path}, and none is converted; change its suffix."
            )
        self._is_in_place = os.path.exists(out) and path.samefile(out)  # noqa: PTH110 (`Path.exists` may raise)
        hint = "to fill it, give it as the input too, or else " * (document_format(self._out) == "po")
        self._output = Output(out, overwrite or self._is_in_place, hint=hint)

    def check_languages(self, model: Languages) -> None:
        """Refuses a model of other languages than `--to`, the file's header or, failing those, the files' names say."""
        marked, wanted = self._document.languages, "choose a model for that language"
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
        named = {self._out: model.target} if document_format(self._path) == "po" or not self._is_in_place else {}
        if not (self._is_in_place or any(marked)):  # a catalogue may be named for either language
            is_target = document_format(self._path) == "po" and not suits(language_in_name(self._path), model.source)
            named[self._path] = model.target if is_target else model.source
        for path, own in () if self._to or (marked.target and self._is_in_place) else named.items():
            if not suits(language_in_name(path), own):
                problem = f"{path} is named as {name_of(language_in_name(path))}, but the model translates {model}"
                if not (self._overwrite and path == self._out):
                    raise KformerError(f"{problem}; choose another model or, if the name misleads, add --to.")
                warn(problem)
        of_name = language_in_name(self._out) if model.target else None
        target = self._to or marked.target or (suits(of_name, model.target) and of_name) or model.target
        self._languages = Languages(marked.source or model.source, target)
        if not model.target:
            advice = 'name them in its config.json, as in "languages": ["en", "de"]'
            warn(f"the model's languages are not known, so it is not checked that they suit this file; {advice}")
        elif not (self._to or marked.target or of_name) and any(any(unit.forms) for unit in self._document.units):
            warn(f"{self._path} does not name the language of its translations; taking it for {name_of(model.target)}")

    def run(self, search: Callable[[list[Marked]], Sequence[Any]], glossary: Glossary | None = None) -> list[str]:
        """Writes the output, and gives the lines of a summary."""
        results: dict[Marked, Any] = {}
        while True:
            filling = Filling(self._document, self._languages)
            texts = [row for row in dict.fromkeys(filling.rows()) if row not in results]
            say(f"texts to translate: {len(texts):,}")
            results |= zip(texts, search_all(search, texts, "Translating", lines=True), strict=True)
            if not (texts and self._take_edits()):
                break
        if glossary:
            glossary.warn_if_unused([row.text for row in results])
        content, summary = filling.finish(results)
        self._output.write(content)
        return [f"wrote {self._output}: {summary}", *self._document.original.notes.lines()]

    def _take_edits(self) -> bool:
        """Read a catalogue again if someone has saved it meanwhile. If that fails, the result goes beside it."""
        if not (self._is_in_place and document_format(self._path) == "po" and self._output.has_changed()):
            return False
        try:
            output, file = Output(self._out, overwrite=True), open_document(self._path, self._encoding)
        except KformerError:
            return False
        if is_same_language := file.languages.suit(self._languages):
            self._output, self._document = output, file
            say(f"{self._path} was changed while it was translated; filling its new version")
        return is_same_language
