"""An evaluation: read the test set, translate it, score and compare, and write the report."""

import functools
import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from kformer.config import Task
from kformer.data.corpus import Corpus
from kformer.evaluation.errors import References
from kformer.evaluation.report import SIGNATURE, System, render_report
from kformer.evaluation.scores import FEWEST_PAIRS, Scores, compare, score
from kformer.formats.lines import TextFile
from kformer.formats.notes import Notes
from kformer.protection.glossary import Glossary, GlossarySource, joined, open_glossary
from kformer.protection.rows import as_list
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
    task: Task = "translation"
    glossary: Glossary | None = None  # an export's own


def is_translations(path: Path) -> bool:
    """Return whether `path` is a file or a pipe of translations, and so not a model folder."""
    return os.path.exists(path) and not os.path.isdir(path)  # noqa: PTH110, PTH112 (`Path`'s raise on a long name)


def open_outputs(
    report: StrPath | None, translations: StrPath | None, overwrite: bool, inputs: Iterable[Any]
) -> tuple[Output | None, Output | None]:
    """Return the outputs for the report and for the translations, where they were asked for.

    Call this before any model loads, so that a refusal comes at once. No output may be one of the
    `inputs`: not even `overwrite` lets a slip of the hand replace the test set.
    """
    taken = {os.path.realpath(path) for path in inputs if isinstance(path, str | os.PathLike)}
    for path in (report, translations):
        if path is None:
            continue
        if os.path.realpath(path) in taken:
            raise KformerError(
                f"Writing {path} would overwrite another file of this evaluation; "
                "choose another name."
            )
        taken.add(os.path.realpath(path))
    report_output = None if report is None else Output(report, overwrite, SIGNATURE)
    translations_output = None if translations is None else Output(translations, overwrite)
    return report_output, translations_output


def evaluate(
    corpus: Corpus,
    contenders: Sequence[Model | Path],
    glossary: GlossarySource | None,
    report: Output | None,
    translations: Output | None,
    more_references: Sequence[StrPath | Sequence[str]] = (),
    task: Task | None = None,
) -> Scores:
    """Score the first of one or two `contenders`, and compare it with the second.

    Each is a model, or a file of a model's translations. By default, the `task` is the model's.
    """
    model_languages = _languages_of(contenders)
    corpus = corpus.expecting(model_languages, "give a test set in the model's languages")
    # The pairs stay as they are written, which is how sacreBLEU would read them.
    places, sources, targets = zip(*corpus.placed(), strict=True)
    languages = model_languages.filled_from(corpus.languages)
    for note in corpus.notes():
        say(note)
    references = [targets, *(_read_references(given, len(targets)) for given in more_references)]
    files = [contender for contender in contenders if isinstance(contender, Path)]
    from_files = {path: _read_translations(path, corpus, len(sources)) for path in files}
    terms = open_glossary(glossary, languages)
    if terms:
        terms.warn_if_unused(sources)

    systems: list[System] = []
    for name, contender in zip(_names(contenders), contenders, strict=True):
        if isinstance(contender, Path):
            system = System(name, from_files[contender], truncated=None)
        else:
            system = _translate(name, contender, sources, terms)
        is_first = not systems
        if is_first and translations is not None:
            _write(translations, _one_per_line(system.translations))
        systems.append(system)

    with progress.bar("Scoring"):
        is_guessed = _is_direction_guessed(corpus, model_languages)
        scores = _score(systems, sources, references, task or _task_of(contenders), is_guessed)
        if report is not None:
            page = render_report(
                corpus=corpus,
                places=places,
                sources=sources,
                references=references,
                systems=systems,
                scores=scores,
                glossary=joined(_own_glossary(contenders[0]), terms),
                languages=languages,
            )
            _write(report, page)
    return scores


def _own_glossary(contender: Model | Path) -> Glossary | None:
    return None if isinstance(contender, Path) else contender.glossary


def _is_direction_guessed(corpus: Corpus, model_languages: Languages) -> bool:
    """Return whether a file has two languages, and nothing said which of them is the source."""
    if corpus.columns or any(model_languages):
        return False
    return corpus.languages.pair is not None and len(corpus.paths) == 1


def _score(
    systems: list[System],
    sources: Sequence[str],
    references: References,
    task: Task,
    is_direction_guessed: bool,
) -> Scores:
    """Return the first system's scores, as a `Comparison` if there is a second."""
    ours = systems[0]
    scores = score(ours.translations, references, task)
    if is_direction_guessed and score(ours.translations, [sources]).chrf > scores.chrf + 20:
        raise KformerError(
            f"{ours.name} resembles the sources, not their translations; give --columns."
        )
    if len(systems) == 1:
        return scores

    other = systems[1]
    names = (ours.name, other.name)
    comparison = compare(scores, ours.translations, other.translations, references, names)
    if len(sources) < FEWEST_PAIRS:
        warn("the test set is too small for a significance test; use several hundred pairs")
    return comparison


def _task_of(contenders: Sequence[Model | Path]) -> Task:
    """Return the task of the first model. Files alone are taken for translations."""
    tasks = (contender.task for contender in contenders if isinstance(contender, Model))
    return next(tasks, "translation")


def _languages_of(contenders: Sequence[Model | Path]) -> Languages:
    """Return the languages of the models, which must agree."""
    languages = UNKNOWN_LANGUAGES
    models = [contender for contender in contenders if isinstance(contender, Model)]
    for model in models:
        if not model.languages.suit(languages):
            raise KformerError(
                f"One model translates {languages} and the other {model.languages}; "
                "compare like ones."
            )
        languages = languages.filled_from(model.languages)
    return languages


def _translate(
    name: str, model: Model, sources: Sequence[str], glossary: Glossary | None
) -> System:
    """Translate the test set with one model, and warn of translations that were cut short."""
    search = functools.partial(model.search, glossary=glossary)
    results = search_all(search, sources, "Translating", lines=True)
    truncated = [pair for pair, result in enumerate(results) if result.truncated]
    if truncated:
        warn(
            f"{len(truncated)} of {len(sources)} translations were cut short, "
            f"first number {truncated[0] + 1}"
        )
    return System(name, [result.translation for result in results], set(truncated))


def _names(contenders: Sequence[Model | Path]) -> list[str]:
    """Return a short name for each contender.

    It is the end of its path, with at least one folder, and with more if two would look alike.
    """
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
    """Return the last `length` parts of a path."""
    return "/".join(Path(path).parts[-length:]).lstrip("/") or "."


def _read_translations(path: Path, corpus: Corpus, count: int) -> list[str]:
    """Return the lines of a file that must hold one translation for each of `count` pairs."""
    advice = (
        "give a model folder, or a UTF-8 file with one translation for each pair, "
        "as --translations writes"
    )
    test_set_files = [os.path.realpath(file) for file in corpus.paths]
    if test_set_files == [os.path.realpath(path)]:
        raise KformerError(f"{path} is the test set itself; {advice}.")
    return _read_lines(path, count, advice)


def as_references(given: Any) -> list[StrPath | Sequence[str]]:
    """Return the `references` of `evaluate` as a list. One file may be given by itself."""
    return [given] if isinstance(given, str | os.PathLike) else list(given or ())


def _read_references(given: StrPath | Sequence[str], count: int) -> list[str | None]:
    """Return a further reference for each of `count` pairs, or `None` where its line is blank."""
    advice = "give each further reference as a UTF-8 file or a list, with one line for each pair"
    if isinstance(given, str | os.PathLike):
        lines = _read_lines(Path(given), count, advice)
    else:
        lines = as_list("" if line is None else line for line in given)
        if len(lines) != count:
            raise KformerError(
                f"A list has {len(lines):,} references, and the test set has {count:,} pairs; "
                f"{advice}."
            )
    return [line if clean(line) else None for line in lines]


def _read_lines(path: Path, count: int, advice: str) -> list[str]:
    """Return the lines of a file that must have one for each of `count` pairs."""
    try:
        lines = list(TextFile(path, None, Notes(str(path))).lines())
    except KformerError as error:
        cause = str(error).rsplit("; ", 1)[0].rstrip(".")  # its own advice is for a corpus
        raise KformerError(f"{cause}; {advice}.") from None
    has_extra_text = any(clean(line) for line in lines[count:])
    if len(lines) < count or has_extra_text:
        raise KformerError(
            f"{path} has {len(lines):,} lines, and the test set has {count:,} pairs; {advice}."
        )
    return lines[:count]


def _one_per_line(texts: list[str]) -> str:
    """Return the texts with a line for each. A line break within a text becomes a space."""
    lines = [" ".join(text.splitlines()) for text in texts]
    return "".join(f"{line}\n" for line in lines)


def _write(output: Output, text: str) -> None:
    """Write an output in UTF-8, and tell the user."""
    output.write(text.encode(errors="replace"))
    say(f"wrote {output}")
