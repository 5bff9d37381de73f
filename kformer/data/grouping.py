"""Which of a corpus's files belong together: a file of pairs stands alone, and files of one language come in twos."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from kformer.formats.columns import language_in
from kformer.formats.file_names import format_suffix, split_name
from kformer.formats.notes import Notes, listed
from kformer.formats.opening import document_format
from kformer.formats.pairs import PAIR_SUFFIXES, holds_pairs
from kformer.languages import Languages, suits
from kformer.messages import KformerError


def group_files(paths: Sequence[Path], encoding: str | None, notes: Notes) -> Iterator[tuple[list[Path], bool]]:
    """Each group of one or two, and whether it was found in a folder."""
    waiting = list(paths)
    while waiting:
        path = waiting.pop(0)
        if os.path.isdir(path):  # noqa: PTH112 (`Path.is_dir` may raise)
            yield from ((group, True) for group in _in_folder(path, encoding, notes))
        else:
            is_alone = not waiting or os.path.isdir(waiting[0]) or holds_pairs(path, encoding)  # noqa: PTH112
            yield [path] if is_alone else [path, waiting.pop(0)], False


def _in_folder(folder: Path, encoding: str | None, notes: Notes) -> Iterator[list[Path]]:
    """Files of one language belong together if their paths differ only in the language."""
    families, unused = dict[str, dict[str | None, Path]](), dict[Path, None]()
    for path in _files(folder):
        language, family = _language_and_family(path)
        families.setdefault(family, {})[language] = path
        unused[path] = None
    for members in families.values():
        if None in members:  # such as Android's `values`, which is in the source language, or else in English
            lacking = [x for x in (notes.expected.source or "en", "en") if not any(y and suits(x, y) for y in members)]
            members |= dict.fromkeys(lacking[:1], members[None])
        source = _source_of({language: path for language, path in members.items() if language}, notes.expected)
        if source and not _stands_alone(source, encoding):
            for language, path in members.items():
                if (
                    language
                    and not suits(language, notes.expected.source or "en")
                    and suits(language, notes.expected.target)
                ):
                    del unused[path]
                    unused.pop(source, None)
                    yield [source, path]
    for path in [path for path in unused if _stands_alone(path, encoding)]:
        del unused[path]
        yield [path]
    if unused:
        notes.remark(f"ignored in {folder}: {listed([str(path.relative_to(folder)) for path in unused])}")


def _files(folder: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if not name.startswith(".") and name != "node_modules")
        yield from (path for name in sorted(names) if name[0] not in ".~" and (path := Path(parent, name)).is_file())


def _language_and_family(path: Path) -> tuple[str | None, str]:
    suffix = format_suffix(path)
    if document_format(path) in ("xliff", "android", "json") or suffix == ".txt":
        return split_name(path)
    if not document_format(path) and len(suffix) == 3 and (language := language_in(suffix[1:])):  # as in `train.en`
        return language, str(path).rpartition(suffix)[0]
    return None, str(path)


def _source_of(members: dict[str, Path], expected: Languages) -> Path | None:
    """English by default. `en` comes before `en-GB`."""
    wanted = expected.source or "en"
    own = members.get(wanted) or next((members[x] for x in sorted(members) if suits(x, wanted)), None)
    if len(members) > 1 and not (own or expected.source):
        names = listed([str(path) for path in members.values()])
        raise KformerError(f"It is not clear which of {names} is the source; name the languages with --languages.")
    return own if len(members) > 1 else None


def _stands_alone(path: Path, encoding: str | None) -> bool:
    is_known = document_format(path) in ("xliff", "json", "po") and format_suffix(path) != ".pot"
    return format_suffix(path) in PAIR_SUFFIXES or (is_known and holds_pairs(path, encoding))
