"""What a run is asked to make pairs from: which text, and which model translates it."""

import os
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

from kformer.data.corpus import Corpus
from kformer.data.grouping import group_files
from kformer.data.likeness import Side
from kformer.data.monolingual import check_plain
from kformer.formats.notes import Notes
from kformer.storage.description import read_description
from kformer.support.files import StrPath
from kformer.support.languages import Languages
from kformer.support.messages import KformerError

Kind = Literal["replay", "source-text", "target-text"]
KINDS: tuple[Kind, ...] = ("replay", "source-text", "target-text")

TextSource = StrPath | Sequence[StrPath]


class Request(NamedTuple):
    """Text that a model is to translate."""

    kind: Kind
    paths: list[Path]
    model: Path | None  # if the user named none, the parent
    encoding: str | None = None

    @property
    def name(self) -> str:
        """The text, as a message names it."""
        if self.kind == "replay":
            return "kformer's general English sentences"
        return " and ".join(map(str, self.paths))

    @property
    def side(self) -> Side:
        """The side of the pairs that the text becomes."""
        return "target" if self.kind == "target-text" else "source"

    def direction(self, languages: Languages) -> Languages:
        """Return the languages that the model must have, in a run with these."""
        return languages.reversed() if self.side == "target" else languages


REPLAY = Request("replay", [Path(__file__).with_name("general_english.txt")], model=None)
"""Sentences that keep a fine-tuned model from forgetting. A language model wrote them."""


def request_of(kind: Kind, text: Any, model: Any, encoding: str | None) -> Request | None:
    """Return the request in two of `train`'s arguments, if they hold one."""
    option = "--reverse" if kind == "target-text" else "--teacher"
    if text is None:
        if model is not None:
            raise KformerError(f"{option} has nothing to translate; add --{kind} FILE.")
        return None
    paths = text if isinstance(text, list | tuple) else [text]
    if not paths or not all(isinstance(path, str | os.PathLike) for path in paths):
        raise KformerError(f"--{kind} takes a file, or a list of files, with a sentence a line.")
    if model is not None and not isinstance(model, str | os.PathLike):
        raise KformerError(
            f"{option} cannot be a {type(model).__name__}; give its model folder, such as the "
            "run's `out`."
        )
    return Request(kind, list(map(Path, paths)), Path(model) if model else None, encoding)


def with_model(request: Request, parent: StrPath | None, corpus: Corpus, out: Path) -> Request:
    """Return a new run's request with the model that translates it, once both can be opened."""
    for path in request.paths:
        check_plain(path, request.encoding)
    if request.model:
        read_description(request.model)
        return request
    if request.kind == "target-text":
        reverse = out.absolute().with_name(f"{out.absolute().name}-reverse")
        raise KformerError(
            "--target-text needs a model that translates it back into the source language; train "
            f"one with `{_training_in_reverse(corpus, reverse, request.encoding)}`, and add "
            f"--reverse {shlex.quote(str(reverse))}."
        )
    if not parent:
        raise KformerError(
            "--source-text needs a model that translates it; add --teacher MODEL, or --from MODEL "
            "to start from that model too."
        )
    return request._replace(model=Path(parent))


def _training_in_reverse(corpus: Corpus, out: Path, encoding: str | None) -> str:
    """Return the command, or the call, that trains on a corpus from its targets to its sources."""
    if not corpus.paths:
        swapped = "[(target, source) for source, target in pairs]"
        return f"kformer.train({swapped}, out={str(out)!r})"
    words = ["kformer", "train"]
    if any(path.is_dir() for path in corpus.paths):
        next(iter(corpus))  # which shows its languages
        words += map(str, corpus.paths)
        words += ["--languages", ",".join(reversed(corpus.languages.pair or ("SOURCE", "TARGET")))]
    else:
        groups = list(group_files(corpus.paths, encoding, Notes(), takes_test_sets=True))
        words += [str(path) for group in groups for path in reversed(group.paths)]
        if any(len(group.paths) == 1 for group in groups):
            words += ["--columns", ",".join(reversed(corpus.columns or ("1", "2")))]
    if encoding:
        words += ["--encoding", encoding]
    return shlex.join([*words, "--out", str(out)])
