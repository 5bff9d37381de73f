"""Read a document, check its languages, translate its texts, and write the result in one step."""

import contextlib
import heapq
import os
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from kformer.data.corpus import read_corpus
from kformer.documents.filling import MODEL, Filling, kind_of
from kformer.documents.memory import Memory
from kformer.files import StrPath
from kformer.formats.document import Document, Filled, Unit
from kformer.formats.file_names import language_in_name
from kformer.formats.lines import check_encoding
from kformer.formats.notes import quoted
from kformer.formats.opening import document_format, open_document
from kformer.formats.plurals import GERMANIC
from kformer.languages import UNKNOWN_LANGUAGES, Languages, name_of, parse_language, suits
from kformer.messages import KformerError, say, warn
from kformer.outputs import Output
from kformer.protection.glossary import Glossary
from kformer.signals import deferred_signals
from kformer.text.chunks import search_all
from kformer.text.markers import Marked

_LISTED = 10  # of the least confident entries


@dataclass(frozen=True)
class FileCounts:
    """What `translate_file` did with a file's entries. Printing it gives the summary."""

    total: int
    from_memory: int
    from_model: int
    left: dict[str, int]  # untranslated, for each reason
    fuzzy: int  # waiting for review, and not touched
    least_confident: list[tuple[int, float]]  # lines of the output, each with its confidence
    summary: str = field(repr=False)

    def __str__(self) -> str:
        return self.summary


class Job:
    """Making one finds every fault of the input and the output, so that none shows only after a model has loaded."""

    def __init__(
        self, path: Path, out: StrPath, overwrite: bool = False, encoding: str | None = None, to: str | None = None
    ) -> None:
        check_encoding(encoding)
        self._path, self._out, self._encoding, self._overwrite = path, Path(out), encoding, overwrite
        self._to, self._languages = None if to is None else parse_language(to, "--to"), UNKNOWN_LANGUAGES
        self._is_in_place = os.path.exists(out) and os.path.exists(path) and path.samefile(out)  # noqa: PTH110 (`Path.exists` may raise)
        self._is_bilingual, self._memory = document_format(path) in ("po", "xliff"), Memory()
        if document_format(path) and document_format(self._out) not in (None, document_format(path)):
            raise KformerError(
                f"{out} is named as another format than {path}, and none is converted; change its suffix."
            )
        self._document, self._output = self._open(out)

    def _open(self, out: StrPath) -> tuple[Document, Output]:
        hint = "to fill it, give it as the input too, or else " * self._is_bilingual
        output = None if self._is_in_place else self._out if os.path.isfile(out) and os.path.getsize(out) else None  # noqa: PTH113, PTH202
        if self._is_in_place and document_format(self._path) in ("android", "json"):
            raise KformerError(f"{out} holds the source text; give the target language's file as --out.")
        document, continues = open_document(self._path, self._encoding, output)
        return document, Output(out, self._overwrite or self._is_in_place or continues, hint=hint)

    def check_languages(self, model: Languages) -> None:
        """Refuses a model of other languages than `--to`, the file's header or, failing those, the files' names say."""
        marked, wanted = self._document.languages, "choose a model for that language"
        names = self._path, self._document.result.notes.name
        if not suits(self._to, marked.target):
            raise KformerError(
                f"The Language of {names[1]} is {name_of(marked.target)}, not {name_of(self._to)}; leave out --to, "
                "or correct the header."
            )
        if not suits(self._to, model.target):
            raise KformerError(f"--to is {name_of(self._to)}, but the model writes {name_of(model.target)}; {wanted}.")
        for name, verb, found, own in zip(names, ("reads", "writes"), marked, model, strict=True):
            if not suits(found, own):
                raise KformerError(
                    f"{name} is marked as {name_of(found)}, but the model {verb} {name_of(own)}; {wanted}."
                )
        named = {self._out: model.target} if self._is_bilingual or not self._is_in_place else {}
        if not (self._is_in_place or any(marked)):  # a catalogue may be named for either language
            is_target = self._is_bilingual and not suits(language_in_name(self._path), model.source)
            named[self._path] = model.target if is_target else model.source
        for path, own in () if self._to or (marked.target and self._is_in_place) else named.items():
            if not suits(language_in_name(path), own):
                problem = f"{path} is named as {name_of(language_in_name(path))}, but the model translates {model}"
                if not (self._overwrite and path == self._out):
                    raise KformerError(f"{problem}; choose another model or, if the name misleads, add --to.")
                warn(problem)
        of_name = language_in_name(self._out) if model.target or document_format(self._path) != "po" else None
        target = self._to or marked.target or (suits(of_name, model.target) and of_name) or model.target
        self._languages = Languages(marked.source or model.source, target)
        if not model.target:
            advice = 'name them in its config.json, as in "languages": ["en", "de"]'
            warn(f"the model's languages are not known, so it is not checked that they suit this file; {advice}")
        elif not (self._to or marked.target or of_name) and any(any(unit.forms) for unit in self._document.units):
            warn(f"{self._path} does not name the language of its translations; taking it for {name_of(model.target)}")

    def read_memory(self, paths: Sequence[StrPath]) -> None:
        """Any corpus. A catalogue also gives the plural forms that its pairs leave out."""
        for part in (
            read_corpus(*paths).expecting(self._languages, "give a memory for the model").parts() if paths else ()
        ):
            origin = f"memory ({part.paths[-1].name})"
            pairs = [Unit(line=0, source=source, forms=[target]) for source, target in part.as_written()]
            if document_format(part.paths[0]) == "po" and part.paths[0].is_file():
                catalogue, _ = open_document(part.paths[0], None)
                if suits(catalogue.languages.target, self._languages.target):
                    pairs = list(catalogue.units)
            self._memory.add(pairs, self._document.plurals(self._languages.target) or GERMANIC, origin)

    def run(
        self, search: Callable[..., Sequence[Any]], glossary: Glossary | None = None, redo_fuzzy: bool = False
    ) -> FileCounts:
        """Writes the output. If a later run can go on from it, that is also done at Ctrl-C or SIGTERM."""
        results: dict[Marked, Any] = {}

        def translate(rows: list[Marked]) -> Sequence[Any]:
            if signals:
                raise InterruptedError
            found = search(rows, glossary=glossary, protect=True, keep_lines=True)
            results.update(zip(rows, found, strict=True))
            return found

        with deferred_signals(self._document.is_resumable) as signals:
            search([])  # meets bad options even if there is nothing to translate
            while True:
                filling = Filling(self._document, self._languages, self._memory, redo_fuzzy)
                rows = [row for row in dict.fromkeys(filling.rows()) if row not in results]
                say(f"texts to translate: {len(rows):,}")
                with contextlib.suppress(InterruptedError):
                    search_all(translate, rows, "Translating", lines=True)
                if not self._take_edits():
                    break
            if glossary:
                glossary.warn_if_unused([row.text for row in results])
            filled = filling.finish(results)
            self._output.write(self._document.written(filled, self._languages.target))
            counts = self._counts(filling, filled)
            say(f"{counts}" + "\ninterrupted; run the command again, with this output, to go on" * bool(signals))
        return counts

    def _take_edits(self) -> bool:
        """Read a file again if someone has saved it meanwhile. If that fails, the result goes beside it."""
        is_continued = self._is_in_place or self._document.result.notes.name != self._document.original.notes.name
        if not (is_continued and self._document.is_resumable and self._output.has_changed()):
            return False
        try:
            document, output = self._open(self._out)
        except KformerError:
            return False
        if is_same_language := document.languages.suit(self._languages):
            self._document, self._output = document, output
            say(f"{self._out} was changed while it was translated; filling its new version")
        return is_same_language

    def _counts(self, filling: Filling, filled: Mapping[Unit, Filled]) -> FileCounts:
        document, by_model = self._document, [unit for unit in filled if filled[unit].origin == MODEL]
        doubtful = heapq.nsmallest(_LISTED, by_model, key=lambda unit: filled[unit].confidence)
        least = [(document.result.new_lines.get(unit, unit.line), filled[unit].confidence) for unit in doubtful]
        from_memory, fuzzy = len(filled) - len(by_model), len(filling.untouched)
        advice = "; --redo-fuzzy translates them again" * self._is_bilingual
        lines = [
            f"wrote {self._output}: {len(filled):,} of {len(document.units):,} {document.done} "
            f"({len(by_model):,} by the model, {from_memory:,} from memory)",
            *[f"not touched: {fuzzy:,} fuzzy or unreviewed{advice}"] * bool(fuzzy),
            *document.original.notes.lines(),
            *[f"least confident, by their lines in {self._output}:"] * bool(least),
            *(f"  line {n}, {x:.2f}: {quoted(unit.source)}" for (n, x), unit in zip(least, doubtful, strict=True)),
        ]
        left = dict(Counter(map(kind_of, filling.left.values())))
        return FileCounts(len(document.units), from_memory, len(by_model), left, fuzzy, least, "\n".join(lines))
