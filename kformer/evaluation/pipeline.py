"""`evaluate`, from top to bottom: read the test set, translate it, score, compare, and write the report."""

import functools
import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from kformer.data.corpus import Corpus
from kformer.evaluation.report import SIGNATURE, System, render_report
from kformer.evaluation.scores import FEWEST_PAIRS, Scores, compare, score
from kformer.formats.lines import TextFile
from kformer.formats.notes import Notes
from kformer.protection.glossary import Glossary, GlossarySource, open_glossary
from kformer.support import progress
from kformer.support.files import StrPath
from kformer.support.languages import UNKNOWN_LANGUAGES, Languages
from kformer.support.messages import KformerError, say, warn
from kformer.support.outputs import Output
from kformer.text.chunks import search_all
from kformer.text.cleaning import clean


class Model(NamedTuple):
    """A model that has yet to translate the test set."""

    folder: StrPath | None
    languages: Languages
    search: Callable[..., Sequence[Any]]  # `Translator.search`


def is_translations(path: Path) -> bool:
    """Whether `path` is a file or a pipe, and so not a model folder."""
    return os.path.exists(path) and not os.path.isdir(path)  # noqa: PTH110, PTH112 (`Path`'s raise on a long name)


def open_outputs(
    report: StrPath | None, translations: StrPath | None, overwrite: bool, inputs: Iterable[Any]
) -> tuple[Output | None, Output | None]:
    """Before any model loads. Not even `overwrite` lets a slip of the hand replace the test set."""
    taken = {os.path.realpath(path) for path in inputs if isinstance(path, str | os.PathLike)}
    for path in (path for path in (report, translations) if path is not None):
        if os.path.realpath(path) in taken:
            raise KformerError(
                f"Writing {path} would overwrite another file of this evaluation; choose another name."
            )
        taken.add(os.path.realpath(path))
    return (
        None if report is None else Output(report, overwrite, SIGNATURE),
        None if translations is None else Output(translations, overwrite),
    )


def evaluate(
    corpus: Corpus,
    contenders: Sequence[Model | Path],
    glossary: GlossarySource | None,
    report: Output | None,
    translations: Output | None,
) -> Scores:
    """Score the first of one or two `contenders`. Each is a model, or a file of its translations."""
    of_models = _languages_of(contenders)
    corpus = corpus.expecting(of_models, "give a test set in the model's languages")
    places, sources, references = zip(
        *corpus.placed(), strict=True
    )  # as written, as sacreBLEU would read them
    languages = of_models.filled_from(corpus.languages)
    for note in corpus.notes():
        say(note)
    kept = {
        path: _read_translations(path, corpus, len(sources))
        for path in contenders
        if isinstance(path, Path)
    }
    terms = open_glossary(glossary, languages)
    if terms:
        terms.warn_if_unused(sources)

    systems: list[System] = []
    for name, contender in zip(_names(contenders), contenders, strict=True):
        if isinstance(contender, Path):
            systems.append(System(name, kept[contender], truncated=None))
        else:
            systems.append(_translate(name, contender, sources, terms))
        if translations is not None and len(systems) == 1:
            _write(
                translations,
                "".join(f"{' '.join(text.splitlines())}\n" for text in systems[0].translations),
            )

    with progress.bar("Scoring"):
        ours = systems[0]
        scores = score(ours.translations, references)
        is_guessed = (
            corpus.languages.pair
            and len(corpus.paths) == 1
            and not (corpus.columns or any(of_models))
        )
        if is_guessed and score(ours.translations, sources).chrf > scores.chrf + 20:
            raise KformerError(
                f"{ours.name} resembles the sources, not their translations; give --columns."
            )
        if len(systems) > 1:
            other = systems[1]
            scores = compare(
                scores, ours.translations, other.translations, references, (ours.name, other.name)
            )
            if len(sources) < FEWEST_PAIRS:
                warn("the test set is too small for a significance test; use several hundred pairs")
        if report is not None:
            _write(
                report,
                render_report(
                    corpus, places, sources, references, systems, scores, terms, languages
                ),
            )
    return scores


def _languages_of(contenders: Sequence[Model | Path]) -> Languages:
    languages = UNKNOWN_LANGUAGES
    for model in (each for each in contenders if isinstance(each, Model)):
        if not model.languages.suit(languages):
            raise KformerError(
                f"One model translates {languages} and the other {model.languages}; compare like ones."
            )
        languages = languages.filled_from(model.languages)
    return languages


def _translate(
    name: str, model: Model, sources: Sequence[str], glossary: Glossary | None
) -> System:
    results = search_all(
        functools.partial(model.search, glossary=glossary), sources, "Translating", lines=True
    )
    if truncated := [i for i, result in enumerate(results) if result.truncated]:
        warn(
            f"{len(truncated)} of {len(sources)} translations were cut short, first number {truncated[0] + 1}"
        )
    return System(name, [result.translation for result in results], set(truncated))


def _names(contenders: Sequence[Model | Path]) -> list[str]:
    """Return the end of each one's path, with as many folders as tell two apart, and at least one."""
    paths = [each if isinstance(each, Path) else each.folder for each in contenders]
    names = [_end_of(path, 2) if path else "the model" for path in paths]
    if len(set(names)) == len(names):
        return names
    whole = [Path(os.path.abspath(path)) for path in paths if path]  # noqa: PTH100 (`resolve` follows links)
    if len(set(whole)) < 2:
        return [names[0], f"{names[1]} (the other)"]
    length = 2
    while len({path.parts[-length:] for path in whole}) == 1:
        length += 1
    return [_end_of(path, length) for path in whole]


def _end_of(path: StrPath, length: int) -> str:
    return "/".join(Path(path).parts[-length:]).lstrip("/") or "."


def _read_translations(path: Path, corpus: Corpus, count: int) -> list[str]:
    advice = "give a model folder, or a UTF-8 file with one translation for each pair, as --translations writes"
    if [os.path.realpath(path)] == list(map(os.path.realpath, corpus.paths)):
        raise KformerError(f"{path} is the test set itself; {advice}.")
    try:
        lines = list(TextFile(path, None, Notes(str(path))).lines())
    except KformerError as error:  # its own advice is for a corpus
        raise KformerError(f"{str(error).rsplit('; ', 1)[0].rstrip('.')}; {advice}.") from None
    if len(lines) < count or any(map(clean, lines[count:])):
        raise KformerError(
            f"{path} has {len(lines):,} lines, and the test set has {count:,} pairs; {advice}."
        )
    return lines[:count]


def _write(output: Output, text: str) -> None:
    output.write(text.encode(errors="replace"))
    say(f"wrote {output}")
