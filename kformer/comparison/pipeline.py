"""`evaluate`, from top to bottom: read the test set, translate it, score, compare, and write the report."""

import functools
import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from kformer import progress
from kformer.comparison.findings import System
from kformer.comparison.report import render_report
from kformer.comparison.significance import FEWEST_PAIRS, compare
from kformer.corpus.lines import TextFile
from kformer.corpus.reader import Corpus
from kformer.corpus.report import Notes
from kformer.evaluation import Scores, score
from kformer.files import StrPath, check_writable, write_file
from kformer.messages import KformerError, say, warn
from kformer.text.cleaning import clean
from kformer.text.glossary import Glossary, GlossarySource, open_glossary
from kformer.text.many import search_all


class Model(NamedTuple):
    """A model that has yet to translate the test set."""

    folder: StrPath | None
    search: Callable[..., Sequence[Any]]  # `Translator.search`


def is_translations(path: Path) -> bool:
    """Whether `path` is a file or a pipe, and so not a model folder."""
    return os.path.exists(path) and not os.path.isdir(path)  # noqa: PTH110, PTH112 (`Path`'s raise on a long name)


def evaluate(
    corpus: Corpus,
    contenders: Sequence[Model | Path],
    glossary: GlossarySource | None,
    report: StrPath | None,
    translations: StrPath | None,
) -> Scores:
    """Score the first of one or two `contenders`. Each is a model, or a file of the translations that one has made."""
    sources, references = zip(*((source, clean(target)) for source, target in corpus.as_written()), strict=True)
    for note in corpus.notes():
        say(note)
    kept = {path: _read_translations(path, corpus, len(sources)) for path in contenders if isinstance(path, Path)}
    inputs = [*corpus.paths, *kept, *([Path(glossary)] if isinstance(glossary, str | os.PathLike) else [])]
    _check_outputs([Path(path) for path in (report, translations) if path is not None], inputs)
    terms = open_glossary(glossary)

    systems: list[System] = []
    for contender in contenders:
        systems.append(kept[contender] if isinstance(contender, Path) else _translate(contender, sources, terms))
        if translations is not None and len(systems) == 1:
            _write(Path(translations), "".join(f"{' '.join(text.splitlines())}\n" for text in systems[0].translations))
    with progress.bar("Scoring"):
        scores = score(systems[0].translations, references)
        if len(systems) > 1:
            scores = compare(scores, systems[0].translations, systems[1].translations, references)
            if len(sources) < FEWEST_PAIRS:
                warn("the test set is too small for a significance test; use several hundred pairs")
        if report is not None:
            _write(Path(report), render_report(corpus, sources, references, systems, scores, terms))
    return scores


def _translate(model: Model, sources: Sequence[str], glossary: Glossary | None) -> System:
    results = search_all(functools.partial(model.search, glossary=glossary), sources, "Translating", lines=True)
    if truncated := [i for i, result in enumerate(results) if result.truncated]:
        warn(f"{len(truncated)} of {len(sources)} translations were cut short, first number {truncated[0] + 1}")
    return System(_name(model.folder), [result.translation for result in results], set(truncated))


def _name(folder: StrPath | None) -> str:
    """With its parent, since `models/en-de` and `runs/en-de` are different models."""
    return "/".join(Path(folder).parts[-2:]).lstrip("/") or "." if folder else "the model"


def _read_translations(path: Path, corpus: Corpus, count: int) -> System:
    advice = "give a model folder, or a UTF-8 file with one translation for each pair, as --translations writes"
    if [os.path.realpath(path)] == list(map(os.path.realpath, corpus.paths)):
        raise KformerError(f"{path} is the test set itself; {advice}.")
    try:
        lines = [clean(line) for line in TextFile(path, None, Notes(str(path))).lines()]
    except KformerError as error:  # its own advice is for a corpus
        raise KformerError(f"{str(error).rsplit('; ', 1)[0].rstrip('.')}; {advice}.") from None
    if len(lines) < count or any(lines[count:]):
        raise KformerError(f"{path} has {len(lines):,} lines, and the test set has {count:,} pairs; {advice}.")
    return System(path.name, lines[:count], None)


def _check_outputs(outputs: list[Path], inputs: Iterable[Path]) -> None:
    """Before the long work, and so that no slip of the hand overwrites the test set."""
    taken = set(map(os.path.realpath, inputs))
    for path in outputs:
        if os.path.realpath(path) in taken:
            raise KformerError(f"Writing {path} would overwrite another file of this evaluation; choose another name.")
        taken.add(os.path.realpath(path))
        check_writable(path)


def _write(path: Path, text: str) -> None:
    write_file(path, text.encode(errors="replace"))
    say(f"wrote {path}")
