"""Strings in, strings out."""

import functools
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple, overload

from kformer import folder
from kformer.backend.compiling import compile_inference, needs_fixed_shapes
from kformer.backend.lanes import map_over_cores
from kformer.config import DecodingConfig, Settings
from kformer.decoding import BATCH_TOKENS, MAX_SOURCE_PIECES, Decoded, decode, group_tokens
from kformer.evaluation import Scores, score
from kformer.messages import KformerError, say, warn
from kformer.model import Transformer
from kformer.text.batching import pad
from kformer.text.cleaning import clean
from kformer.text.corpus import CorpusSource, read_corpus
from kformer.text.tokenizer import Tokenizer


class Translation(NamedTuple):
    """One row of what the exported model answers."""

    translation: str
    score: float  # log-probability over the length penalty
    truncated: bool  # whether the source was cut, or the translation reached its length limit


class Translator:
    """A model with its tokenizer. `kformer.train` and `kformer.load` give one."""

    def __init__(self, model: Transformer, tokenizer: Tokenizer, decoding: DecodingConfig | None = None) -> None:
        folder.check_vocabulary(model, tokenizer)
        self.model, self.tokenizer = model, tokenizer
        self._decoding = decoding or DecodingConfig()
        self._searches: dict[DecodingConfig, Callable[..., Decoded]] = {}

    @overload
    def translate(self, text: str, *, beam_size: int | None = None) -> str: ...  # type: ignore[overload-overlap]
    @overload
    def translate(self, text: Iterable[str], *, beam_size: int | None = None) -> list[str]: ...
    def translate(self, text: str | Iterable[str], *, beam_size: int | None = None) -> str | list[str]:
        """One sentence to one translation, or several to a list in the same order. Blank in, blank out."""
        results = self.search([text] if isinstance(text, str) else text, beam_size=beam_size)
        if truncated := [number for number, result in enumerate(results, 1) if result.truncated]:
            warn(f"{len(truncated)} of {len(results)} translations were cut short, first number {truncated[0]}")
        return results[0].translation if isinstance(text, str) else [result.translation for result in results]

    def search(self, texts: Iterable[str], *, beam_size: int | None = None) -> list[Translation]:
        """Translations with their scores and `truncated` flags."""
        run = self._search(beam_size)
        sources = [self.tokenizer.encode(clean(text)) for text in _strings(texts)]
        results = [Translation("", 0.0, False)] * len(sources)
        groups = list(_groups([min(len(ids), MAX_SOURCE_PIECES) for ids in sources]))
        batches = [pad([sources[i][:MAX_SOURCE_PIECES] for i in members], *shape) for members, *shape in groups]
        for (members, _, _), decoded in zip(groups, map_over_cores(run, batches), strict=True):
            for i, ids, value, at_limit in zip(members, *decoded, strict=False):
                truncated = bool(at_limit) or len(sources[i]) > MAX_SOURCE_PIECES
                results[i] = Translation(clean(self.tokenizer.decode(ids)), float(value), truncated)
        return results

    def evaluate(
        self,
        *corpus: CorpusSource,
        columns: str | Sequence[str] | None = None,
        encoding: str | None = None,
        beam_size: int | None = None,
    ) -> Scores:
        """Translate every source of a corpus, and score the result against its targets."""
        reader = read_corpus(*corpus, columns=columns, encoding=encoding)
        pairs = list(reader)
        for note in reader.notes():
            say(note)
        sources, references = zip(*pairs, strict=True)
        return score(self.translate(sources, beam_size=beam_size), references)

    def _search(self, beam_size: int | None) -> Callable[..., Decoded]:
        config = self._decoding
        if beam_size is not None:
            config = Settings(decoding=config).replace({"decoding.beam_size": beam_size}).decoding
        if config not in self._searches:
            search = functools.partial(decode, self.model, self.tokenizer, config, fixed_shapes=needs_fixed_shapes())
            self._searches[config] = compile_inference(search, self.model)
        return self._searches[config]


def load(model: str | os.PathLike[str]) -> Translator:
    """Open a model folder, whichever backend wrote it."""
    return Translator(*folder.read(model))


def _strings(texts: Iterable[str]) -> list[str]:
    if isinstance(texts, str | bytes) or not isinstance(texts, Iterable):
        raise KformerError(f"Expected a list of strings, not {type(texts).__name__}; pass the sentences as text.")
    texts = list(texts)
    for number, text in enumerate(texts, 1):
        if not isinstance(text, str):
            raise KformerError(f"Sentence {number} is of type {type(text).__name__}; pass strings only.")
    return texts


def _groups(lengths: list[int]) -> Iterator[tuple[list[int], int, int]]:
    """The sentences that are not blank in batches of similar length: members, rows and width."""
    order = sorted((i for i, length in enumerate(lengths) if length), key=lambda i: -lengths[i])
    done, tokens = 0, group_tokens(sum(lengths) + len(order))
    while done < len(order):
        width = lengths[order[done]] + 1
        rows = min(len(order) - done, max(1, tokens // width))
        if needs_fixed_shapes():  # powers of two, and either one row or a set number: a few shapes serve all input
            width = max(16, 1 << (width - 1).bit_length())
            rows = 1 if len(order) < 4 else max(1, BATCH_TOKENS // 2 // width)
        yield order[done : done + rows], rows, width
        done += rows
