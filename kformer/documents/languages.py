"""Checking that a file to fill suits a model, and deciding the languages in which it is filled."""

from dataclasses import dataclass
from pathlib import Path

from kformer.documents.opening import Opened
from kformer.formats import file_languages
from kformer.support.languages import Languages, name_of, suits
from kformer.support.messages import KformerError, warn


@dataclass(frozen=True)
class _Named:
    """The languages that the paths give to the source, the input's translations and the output."""

    source: str | None = None
    translations: str | None = None
    output: str | None = None


@dataclass(frozen=True)
class LanguageCheck:
    """A file to fill, and what the user said about it."""

    opened: Opened
    path: Path
    out: Path
    is_in_place: bool
    to: str | None  # which overrules the names of both files
    may_misname_out: bool

    def languages_for(self, model: Languages) -> Languages:
        """Return the languages to fill the file in. Refuses a model that translates others."""
        header = self.opened.document.languages
        self._check_header_and_option(header, model)
        named = self._named(model)
        if self.to is None:
            self._check_names(named, model)

        stated = [self.to, header.target, named.output, named.translations]
        suitable = (language for language in stated if language and suits(language, model.target))
        target = next(suitable, model.target)
        if model.target is None:
            warn(
                "the model's languages are not known, so it is not checked that they suit this "
                'file; name them in its config.json, as in "languages": ["en", "de"]'
            )
        elif not any(stated) and self._has_translations():
            translation = self.opened.document.result.notes.name
            problem = f"{translation} does not name the language of its translations"
            warn(f"{problem}; taking it for {name_of(target)}")
        return Languages(header.source or model.source, target)

    def _check_header_and_option(self, header: Languages, model: Languages) -> None:
        """Refuse a header or a `--to` that does not suit the other, or the model."""
        translation = self.opened.document.result.notes.name
        if not suits(self.to, header.target):
            problem = f"The Language of {translation} is {name_of(header.target)}"
            advice = "leave out --to, or correct the header"
            raise KformerError(f"{problem}, not {name_of(self.to)}; {advice}.")
        claims = (
            ("--to is", self.to, "writes", model.target),
            (f"{self.path} is marked as", header.source, "reads", model.source),
            (f"{translation} is marked as", header.target, "writes", model.target),
        )
        for claim, language, verb, wanted in claims:
            if not suits(language, wanted):
                problem = f"{claim} {name_of(language)}, but the model {verb} {name_of(wanted)}"
                raise KformerError(f"{problem}; choose a model for that language.")

    def _named(self, model: Languages) -> _Named:
        """Return what the names say. The input's counts only where its header is silent."""
        header = self.opened.document.languages
        if self.opened.holds == "both languages":
            own, output = file_languages.of_bilingual_file_and_copy(header, self.path, self.out)
            is_template = not self.is_in_place and not self._has_translations()
            if is_template and suits(own, model.source):  # as `messages.en.xlf` may be
                own = None
            return _Named(translations=own, output=None if self.is_in_place else output)

        source, target = file_languages.of_two_files(Languages(header.source), self.path, self.out)
        if not self.is_in_place:
            return _Named(source=source, output=target)
        if suits(target, model.target):  # a copy of the source may stand where its translation goes
            return _Named(output=target)
        return _Named(source=source)

    def _check_names(self, named: _Named, model: Languages) -> None:
        """Refuse a name that does not suit the model, or warn of it if `may_misname_out`."""
        claims = (
            (self.path, named.source, model.source),
            (self.path, named.translations, model.target),
            (self.out, named.output, model.target),
        )
        for path, language, wanted in claims:
            if suits(language, wanted):
                continue
            problem = f"{path} is named as {name_of(language)}, but the model translates {model}"
            if path != self.out or self.is_in_place or not self.may_misname_out:
                raise KformerError(
                    f"{problem}; choose another model or, if the name misleads, add --to."
                )
            warn(problem)

    def _has_translations(self) -> bool:
        return any(any(unit.forms) for unit in self.opened.document.units)
