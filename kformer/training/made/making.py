"""Having a model translate a text, and keeping the pairs that are fit to train on."""

import itertools
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import regex

from kformer.config import DataConfig
from kformer.data.filtering import reason_to_drop
from kformer.data.monolingual import Text
from kformer.protection.translations import Translation
from kformer.support import progress
from kformer.support.messages import say, warn
from kformer.text import sentences
from kformer.text.cleaning import Pair, clean
from kformer.training.made.requests import Request

Search = Callable[[list[str]], list[Translation]]

_FIRST_CHUNK = 64  # lines
_LARGEST_CHUNK = 1024
_IN_VALIDATION = "in the validation set"
_CUT = "cut at a length limit"
_FAILED = "failed the check"
_PUNCTUATION_OR_SPACE = regex.compile(r"[\p{P}\s]+")


class Allowance(NamedTuple):
    """How much of a text is worth translating."""

    size: float  # in bytes: what the run has time to train on
    seconds: float


class Maker:
    """Makes the pairs of one request, and counts what it leaves out."""

    def __init__(
        self, request: Request, text: Text, limits: DataConfig, validation: Sequence[Pair]
    ) -> None:
        self.made = 0
        self._request = request
        self._text = text
        self._limits = limits
        self._validation = {_wording(side) for pair in validation for side in pair}
        self._dropped: Counter[str] = Counter()
        self._stopped_by = ""

    def pairs(self, search: Search, allowance: Allowance) -> Iterator[Pair]:
        """Yield each line that is fit to train on with its translation, as (source, target)."""
        for chunk in self._chunks(allowance):
            for line, result in zip(chunk, search(chunk), strict=True):
                translation = clean(result.translation)
                reason = self._reason_to_drop_pair(line, translation, result)
                if reason:
                    self._dropped[reason] += 1
                    continue
                self.made += 1
                is_source = self._request.side == "source"
                yield (line, translation) if is_source else (translation, line)

    def report(self) -> None:
        """Say how many pairs were made, and why any lines gave none."""
        say(f"made {self.made:,} pairs from {self._text.lines:,} lines of {self._request.name}")
        for reason, count in self._dropped.most_common():
            say(f"dropped, {reason}: {count:,}")
        unused = self._text.lines - self.made - self._dropped.total()
        if unused:
            say(f"not translated, {self._stopped_by}: {unused:,}")
        if 0 < self.made < self._dropped[_CUT] + self._dropped[_FAILED]:
            warn(
                f"most translations by {self._request.model} had faults, so the rest may be poor "
                "too; a better model would help"
            )

    def _chunks(self, allowance: Allowance) -> Iterator[list[str]]:
        """Yield the lines to translate, in chunks, until the text or the allowance is used up."""
        lines = self._usable_lines(allowance.size)
        deadline = time.monotonic() + allowance.seconds
        count = _FIRST_CHUNK
        size_done = 0
        with progress.bar("Making pairs") as bar:
            while chunk := list(itertools.islice(lines, count)):
                began = time.monotonic()
                yield chunk
                now = time.monotonic()
                if now >= deadline:
                    self._stopped_by = "to leave most of --minutes for training"
                    return
                affordable = len(chunk) * (deadline - now) / max(now - began, 1e-3)
                count = int(min(2 * count, _LARGEST_CHUNK, max(affordable, _FIRST_CHUNK)))

                size_done += sum(len(line.encode()) + 1 for line in chunk)
                share_of_text = size_done / min(self._text.size, allowance.size)
                share_of_time = 1 - (deadline - now) / allowance.seconds
                bar.update(max(share_of_text, share_of_time), 1)

    def _usable_lines(self, most_bytes: float) -> Iterator[str]:
        size = 0
        for line in self._text.spread():
            if size > most_bytes:
                self._stopped_by = "as the run is too short to train on more"
                return
            length = len(line.encode())
            reason = reason_to_drop(length, length, self._limits)  # with a translation as long
            if not reason and self._holds_validation_text(line):
                reason = _IN_VALIDATION
            if reason:
                self._dropped[reason] += 1
                continue
            size += length + 1
            yield line

    def _reason_to_drop_pair(self, line: str, translation: str, result: Translation) -> str | None:
        if result.truncated:
            return _CUT
        if result.faults:
            return _FAILED
        if self._holds_validation_text(translation):
            return _IN_VALIDATION
        return reason_to_drop(len(line.encode()), len(translation.encode()), self._limits)

    def _holds_validation_text(self, text: str) -> bool:
        """Return whether a text, or one of its sentences, is a side of a validation pair."""
        parts = [text, *sentences.split(text)]
        return any(_wording(part) in self._validation for part in parts)


def _wording(text: str) -> str:
    """Return a text without case, punctuation or spaces, so that near copies compare as equal."""
    return _PUNCTUATION_OR_SPACE.sub("", text.casefold())
