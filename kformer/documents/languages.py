"""Checking that a file to fill suits a model, and deciding the languages in which it is filled."""

from dataclasses import dataclass
from pathlib import Path

from kformer.documents.opening import Opened
from kformer.formats import file_languages
from kformer.support.languages import Languages, name_of, suits
from kformer.support.messages import KformerError, warn

_ADVICE = "choose a model for that language"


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

        candidates = [self.to, header.target, *named.target_languages, model.target]
        target = next((x for x in candidates if x and suits(x, model.target)), None)
        if model.target is None:
            advice = 'name them in its config.json, as in "languages": ["en", "de"]'
            warn(
                f"the model's languages are not known, so it is not checked that they suit this file; {advice}"
            )
        elif not any(candidates[:-1]) and self._has_translations():
            translation = self.opened.document.result.notes.name
            problem = f"{translation} does not name the language of its translations"
            warn(f"{problem}; taking it for {name_of(target)}")
        return Languages(header.source or model.source, target)

    def _check_header_and_option(self, header: Languages, model: Languages) -> None:
        translation = self.opened.document.result.notes.name
        if not suits(self.to, header.target):
            problem = (
                f"The Language of {translation} is {name_of(header.target)}, not {name_of(self.to)}"
            )
            raise KformerError(f"{problem}; leave out --to, or correct the header.")
        if not suits(self.to, model.target):
            raise KformerError(
                f"--to is {name_of(self.to)}, but the model writes {name_of(model.target)}; {_ADVICE}."
            )
        if not suits(header.source, model.source):
            problem = f"{self.path} is marked as {name_of(header.source)}"
            raise KformerError(
                f"{problem}, but the model reads {name_of(model.source)}; {_ADVICE}."
            )
        if not suits(header.target, model.target):
            problem = f"{translation} is marked as {name_of(header.target)}"
            raise KformerError(
                f"{problem}, but the model writes {name_of(model.target)}; {_ADVICE}."
            )

    def _named(self, model: Languages) -> "_Named":
        """Return what the names say. The input's counts only where its header is silent."""
        header = self.opened.document.languages
        if self.opened.holds == "both languages":
            own, output = file_languages.of_bilingual_file_and_copy(header, self.path, self.out)
            is_template = not self.is_in_place and not self._has_translations()
            if is_template and suits(own, model.source):  # as `messages.en.xlf` may be
                own = None
            return _Named(None, own, None if self.is_in_place else output)

        source, target = file_languages.of_two_files(Languages(header.source), self.path, self.out)
        if self.is_in_place:  # a copy of the source may already stand where its translation belongs
            return (
                _Named(None, None, target)
                if suits(target, model.target)
                else _Named(source, None, None)
            )
        return _Named(source, None, target)

    def _check_names(self, named: "_Named", model: Languages) -> None:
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


@dataclass(frozen=True)
class _Named:
    """The languages that the names give to the source, to the input's translations and to the output."""

    source: str | None
    translations: str | None
    output: str | None

    @property
    def target_languages(self) -> list[str | None]:
        return [self.output, self.translations]
