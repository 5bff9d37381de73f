"""Which of a corpus's files belong together.

A file of pairs stands alone, and files of one language come in twos.
"""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from kformer.formats.columns import language_in
from kformer.formats.file_names import SplitName, format_suffix, possible_splits, split_name
from kformer.formats.notes import Notes, listed
from kformer.formats.opening import document_format
from kformer.formats.pairs import PAIR_SUFFIXES, holds_pairs
from kformer.support.languages import UNKNOWN_LANGUAGES, Languages, suits
from kformer.support.messages import KformerError

_TEST_SET = re.compile(r"(?i)(?<![a-z])(?:news|dev)?(?:tests?|tst)(?![a-z])")
_VALIDATION_SET = re.compile(r"(?i)(?<![a-z])(?:(?:news)?dev|val|valid|validation)(?![a-z])")

Family = dict[str | None, Path]
"""Files whose paths differ only in the language, by that language. One of them may name none."""


class Group(NamedTuple):
    """A file of pairs, or a source and its translation."""

    paths: list[Path]
    is_in_folder: bool = False
    languages: Languages = UNKNOWN_LANGUAGES  # by which two files of a folder were paired


def group_files(
    paths: Sequence[Path], encoding: str | None, notes: Notes, takes_test_sets: bool
) -> Iterator[Group]:
    """Yield the groups in these files and folders, and note which files of a folder are in none."""
    waiting = list(paths)
    while waiting:
        path = waiting.pop(0)
        if _is_folder(path):
            files = list(_files(path))
            if not takes_test_sets:
                files = _without_test_sets(files, path, notes)
            yield from _in_folder(files, path, encoding, notes)
        elif waiting and _are_two_sides(path, waiting[0], encoding):
            yield Group([path, waiting.pop(0)])
        else:
            yield Group([path])


def _is_folder(path: Path) -> bool:
    return os.path.isdir(path)  # noqa: PTH112 (`Path.is_dir` may raise)


def _are_two_sides(first: Path, second: Path, encoding: str | None) -> bool:
    return not _is_folder(second) and not holds_pairs(first, encoding)


def _files(folder: Path) -> Iterator[Path]:
    """Yield the files in a folder and below it, apart from hidden ones."""
    for parent, folders, names in os.walk(folder):
        visible = (name for name in folders if not name.startswith("."))
        folders[:] = sorted(name for name in visible if name != "node_modules")
        paths = (Path(parent, name) for name in sorted(names) if not name.startswith((".", "~")))
        yield from filter(Path.is_file, paths)


def _without_test_sets(files: list[Path], folder: Path, notes: Notes) -> list[Path]:
    """Leave out the files that are named as test or validation sets, which must not be learnt."""
    held_out = {file for file in files if _is_held_out(file.relative_to(folder))}
    if held_out:
        names = _listed_within(folder, sorted(held_out))
        notes.remark(f"ignored in {folder}, as named for testing or validation: {names}")
    return [file for file in files if file not in held_out]


def _is_held_out(path: Path) -> bool:
    """Return whether a path is named as a test set or a validation set."""
    if _TEST_SET.search(str(path)):
        return True
    is_apps = document_format(path) is not None  # whose `validation.json` holds a form's messages
    return not is_apps and bool(_VALIDATION_SET.search(str(path)))


def _in_folder(
    files: list[Path], folder: Path, encoding: str | None, notes: Notes
) -> Iterator[Group]:
    """Yield the groups among a folder's files, and note the files that are in none."""
    used: set[Path] = set()
    for family in _families(files, notes.expected.source or "en"):
        for group in _sources_with_translations(family, encoding, notes.expected):
            used.update(group.paths)
            yield group
    for path in files:
        if path not in used and _stands_alone(path, encoding):
            used.add(path)
            yield Group([path], is_in_folder=True)

    unused = [path for path in files if path not in used]
    if unused:
        notes.remark(f"ignored in {folder}: {_listed_within(folder, unused)}")


def _listed_within(folder: Path, files: list[Path]) -> str:
    return listed([str(file.relative_to(folder)) for file in files])


def _families(files: list[Path], source: str) -> list[Family]:
    """Sort files into families, each file into one.

    Several parts of a path may look like a language, as in `en/hr.json`. The one counts in which it
    differs from another file, and of two such, the one whose family has the `source` language.
    """
    splits = {path: possible_splits(path) if _may_name_language(path) else [] for path in files}
    languages: dict[str, set[str | None]] = defaultdict(set)
    for path in files:
        for split in splits[path]:
            languages[split.rest].add(split.language)
    differing = {rest for rest, found in languages.items() if len(found) > 1}
    with_source = {
        rest for rest in differing if any(suits(language, source) for language in languages[rest])
    }

    families: dict[str, Family] = defaultdict(dict)
    for path in files:
        telling = [split for split in splits[path] if split.rest in differing]
        best = [split for split in telling if split.rest in with_source] or telling
        split = best[0] if best else _split_alone(path)
        families[split.rest][split.language] = path
    return list(families.values())


def _may_name_language(path: Path) -> bool:
    """Return whether a file's format may hold one language, which its stem or folder then names."""
    return document_format(path) in ("xliff", "android", "json") or format_suffix(path) == ".txt"


def _split_alone(path: Path) -> SplitName:
    """Return the language of a file that may hold only one, and its path without that language."""
    if _may_name_language(path):
        return split_name(path)
    suffix = format_suffix(path)
    language = language_in(suffix[1:]) if len(suffix) == 3 else None  # as in `train.en`
    if language and not document_format(path):
        return SplitName(language, str(path).rpartition(suffix)[0])
    return SplitName(None, str(path))


def _sources_with_translations(
    family: Family, encoding: str | None, wanted: Languages
) -> Iterator[Group]:
    """Yield the family's source with each of its translations into the wanted language."""
    members = _by_language(family, wanted)
    source = _source_language(members, wanted)
    if source is None or _stands_alone(members[source], encoding):
        return
    for language, path in members.items():
        if suits(language, wanted.target) and not suits(language, source):
            languages = Languages(source, language)
            yield Group([members[source], path], is_in_folder=True, languages=languages)


def _by_language(family: Family, wanted: Languages) -> dict[str, Path]:
    """Give a language to the file that names none, such as Android's `values`.

    It is English, unless another source is wanted and no file is named as that.
    """
    members = {language: path for language, path in family.items() if language}
    if None not in family:
        return members
    source = wanted.source or "en"
    is_named = any(suits(language, source) for language in members)
    members.setdefault("en" if is_named else source, family[None])
    return members


def _source_language(members: dict[str, Path], wanted: Languages) -> str | None:
    """Return the member that is the source: English by default, and `en` before `en-GB`."""
    if len(members) < 2:
        return None
    source = wanted.source or "en"
    if source in members:
        return source
    suitable = sorted(language for language in members if suits(language, source))
    if not suitable and not wanted.source:
        names = listed([str(path) for path in members.values()])
        raise KformerError(
            f"It is not clear which of {names} is the source; name the languages with --languages."
        )
    return suitable[0] if suitable else None


def _stands_alone(path: Path, encoding: str | None) -> bool:
    """Return whether a file of a folder holds both languages."""
    if format_suffix(path) in PAIR_SUFFIXES:
        return True
    may_hold_pairs = document_format(path) in ("xliff", "json")
    return may_hold_pairs and holds_pairs(path, encoding)
