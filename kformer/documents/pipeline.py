"""Filling a file: read it, check its languages, translate what it lacks, and write the result."""

import contextlib
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from kformer.documents.filling import Filling
from kformer.documents.languages import LanguageCheck
from kformer.documents.memory import Memory, read_memory
from kformer.documents.opening import has_content, open_document
from kformer.documents.summary import FileCounts, summarise
from kformer.formats.document import Document, Filled
from kformer.formats.draft_list import list_path
from kformer.formats.json_messages import JsonMessages
from kformer.formats.lines import check_encoding
from kformer.formats.opening import document_format
from kformer.protection.glossary import Glossary
from kformer.support.files import StrPath, explaining_write_errors
from kformer.support.languages import UNKNOWN_LANGUAGES, Languages, parse_language
from kformer.support.messages import KformerError, say, warn
from kformer.support.outputs import Output
from kformer.support.signals import deferred_signals
from kformer.text.chunks import search_all
from kformer.text.markers import Marked

Search = Callable[..., Sequence[Any]]
"""A translator's `search`."""


class Job:
    """One file to fill. Making it finds each fault of input and output, before a model loads."""

    def __init__(
        self,
        path: Path,
        out: StrPath,
        overwrite: bool = False,
        encoding: str | None = None,
        to: str | None = None,
    ) -> None:
        check_encoding(encoding)
        _require_one_format(path, out)
        self._path = path
        self._out = Path(out)
        self._encoding = encoding
        self._overwrite = overwrite
        self._to = None if to is None else parse_language(to, "--to")
        self._languages = UNKNOWN_LANGUAGES
        self._memory = Memory()

        # The output comes first, so that it notices any change after the reading.
        self._output = Output(out, overwrite=True)
        self._opened = open_document(path, encoding, self._out)
        self._is_in_place = _are_one_file(path, self._out)
        self._had_content = not self._output.is_stream and has_content(self._out)
        if self._had_content:
            self._require_right_to_write()

    @property
    def _document(self) -> Document:
        return self._opened.document

    @property
    def _adds_to_output(self) -> bool:
        """Whether the output keeps all that it has, and only gains drafts."""
        if self._opened.holds == "both languages":
            return self._is_in_place
        return self._opened.holds == "keyed source"

    def _require_right_to_write(self) -> None:
        """Refuse to replace the only copy of a source, or a file that is not this translation."""
        holds = self._opened.holds
        if self._is_in_place and holds == "keyed source":
            raise KformerError(
                f"{self._out} holds the source text; give the target language's file as --out."
            )
        if self._overwrite or (self._adds_to_output and not self._opened.is_unrelated):
            return
        if self._is_in_place:
            problem = "is the source, which its translation would replace"
        elif self._opened.is_unrelated:
            problem = f"has too few of the keys of {self._path} to be its translation"
        else:
            problem = "already exists"
        action = "add to" if self._adds_to_output else "replace"
        advice = f"choose another name, or {action} it with --overwrite"
        if holds == "both languages":
            advice = f"to fill it, give it as the input too, or else {advice}"
        raise KformerError(f"{self._out} {problem}; {advice}.")

    def check_languages(self, model: Languages) -> None:
        """Refuse a model of other languages than `--to`, the file's header or its name says."""
        would_mix_languages = self._adds_to_output and self._had_content
        check = LanguageCheck(
            opened=self._opened,
            path=self._path,
            out=self._out,
            is_in_place=self._is_in_place,
            to=self._to,
            may_misname_out=self._overwrite and not would_mix_languages,
        )
        self._languages = check.languages_for(model)

    def read_memory(self, paths: Sequence[StrPath]) -> None:
        """Read the approved translations that come before the model's."""
        self._memory = read_memory(paths, self._languages)

    def run(
        self, search: Search, glossary: Glossary | None = None, redo_fuzzy: bool = False
    ) -> FileCounts:
        """Translate, and write the output.

        At Ctrl-C or SIGTERM, what is finished is written too, if a later run can go on from it and
        it takes the place of nothing.
        """
        would_replace = self._had_content and not self._adds_to_output
        results: dict[Marked, Any] = {}

        def translate(rows: list[Marked]) -> Sequence[Any]:
            if signals:
                raise InterruptedError
            found = search(rows, glossary=glossary, protect=True, keep_lines=True)
            results.update(zip(rows, found, strict=True))
            return found

        with deferred_signals(self._document.is_resumable and not would_replace) as signals:
            search([])  # meets bad options even if there is nothing to translate
            counts = None
            while counts is None:
                filling = Filling(self._document, self._languages, self._memory, redo_fuzzy)
                rows = [row for row in dict.fromkeys(filling.rows()) if row not in results]
                say(f"texts to translate: {len(rows):,}")
                with contextlib.suppress(InterruptedError):
                    search_all(translate, rows, "Translating", lines=True)
                counts = self._write_unless_changed(filling, results)
            if glossary:
                glossary.warn_if_unused([row.text for row in results])
            say(str(counts))
            if signals:
                say("interrupted; run the command again, with this output, to go on")
        return counts

    def _write_unless_changed(
        self, filling: Filling, results: Mapping[Marked, Any]
    ) -> FileCounts | None:
        """Write the output. If someone has saved it meanwhile, read it again and return None."""
        with self._output.locked():
            if self._adds_to_output and self._output.has_changed() and self._read_again():
                say(f"{self._out} was changed while it was translated; filling its new version")
                return None
            drafts = filling.finish(results)
            content = self._document.written(drafts, self._languages.target)
            # The list comes first, so that no kill leaves a draft unlisted.
            draft_list = self._write_draft_list(drafts)
            self._output.write(content)
        return summarise(self._document, filling, drafts, str(self._output), draft_list)

    def _read_again(self) -> bool:
        """Take the output's new version. If it cannot be filled, the result will go beside it."""
        try:
            output = Output(self._out, overwrite=True)
            opened = open_document(self._path, self._encoding, self._out)
        except KformerError:
            return False
        if not opened.document.languages.suit(self._languages):
            return False
        self._output = output
        self._opened = opened
        return True

    def _write_draft_list(self, drafts: Mapping[Any, Filled]) -> Path | None:
        """Update the list beside a plain JSON file, and return its path if there is one."""
        document = self._document
        if not (isinstance(document, JsonMessages) and document.lists_drafts):
            return None
        if self._output.is_stream:
            problem = f"{self._output} has no list of drafts beside it"
            warn(f"{problem}, so review them before you learn from it")
            return None
        path = list_path(self._out)
        output = Output(path, overwrite=True)
        content = document.listed_drafts(drafts, self._languages.target)
        if content:
            output.write(content)
            return path
        with explaining_write_errors(path):
            path.unlink(missing_ok=True)
        return None


def _require_one_format(path: Path, out: StrPath) -> None:
    """Refuse an output whose suffix names another format than the input's."""
    ours = document_format(path)
    theirs = document_format(Path(out))
    if ours and theirs and ours != theirs:
        problem = f"{out} is named as another format than {path}, and none is converted"
        raise KformerError(f"{problem}; change its suffix.")


def _are_one_file(first: Path, second: Path) -> bool:
    try:
        return os.path.samefile(first, second)  # noqa: PTH121
    except OSError:
        return False
