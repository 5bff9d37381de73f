"""Strings in, strings out."""

import functools
import itertools
import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, overload

import numpy as np

from kformer import evaluation, model_folder
from kformer.backend.compiling import compile_inference, needs_fixed_shapes
from kformer.config import END, MAX_PIECES, PAD, DecodingConfig, Sampling, checked
from kformer.corpus.reader import CorpusSource, read_corpus
from kformer.decoding.beam_search import IMPOSSIBLE
from kformer.decoding.decode import Decoded, cross_attention, decode, score_pairs
from kformer.decoding.length_batches import run_in_groups
from kformer.decoding.logit_rules import DRAWS
from kformer.messages import KformerError, say, warn
from kformer.model import Transformer
from kformer.text.cleaning import clean
from kformer.text.segments import Row, RowReader, as_list
from kformer.text.sentences import join
from kformer.text.tokenizer import Tokenizer


@dataclass(frozen=True)
class Translation:
    translation: str
    score: float  # log-probability over the length penalty, summed over the row's sentences
    truncated: bool  # whether the row was too long, or a translation reached its length limit
    ids: tuple[int, ...]  # the pieces that the search chose, with END after each sentence


@dataclass(frozen=True)
class Attention:
    translation: str
    source: list[str]  # pieces, with `</s>` after each sentence
    target: list[str]
    weights: np.ndarray  # [blocks, heads, target, source]; each row adds up to 1


class Translator:
    """A model with its tokenizer. `kformer.train` and `kformer.load` give one.

    `options` are `decoding` settings, such as `beam_size=1` or `split_sentences=False`: here for every call, and in a
    method for that call.
    """

    def __init__(self, model: Transformer, tokenizer: Tokenizer, **options: Any) -> None:
        model_folder.check_vocabulary(model, tokenizer)
        self.model, self.tokenizer = model, tokenizer
        self._decoding = DecodingConfig().replace(options)
        self._reader = functools.cache(lambda config: RowReader(tokenizer, config, model.config.position_limit))
        self._functions: dict[tuple, Callable[..., Any]] = {}

    @overload
    def translate(self, text: str, **options: Any) -> str: ...
    @overload
    def translate(self, text: Iterable[str], **options: Any) -> list[str]: ...
    def translate(self, text: str | Iterable[str], **options: Any) -> str | list[str]:
        """A sentence or paragraph to its translation, or several to a list in the same order. Blank in, blank out."""
        results = self.search([text] if isinstance(text, str) else text, **options)
        _warn_of_truncated([result.truncated for result in results], "translations")
        return results[0].translation if isinstance(text, str) else [result.translation for result in results]

    def search(self, texts: Iterable[str], **options: Any) -> list[Translation]:
        """Translations with their scores and `truncated` flags."""
        return [best for (best,) in self.n_best(texts, 1, **options)]

    def n_best(self, texts: Iterable[str], n: int, **options: Any) -> list[list[Translation]]:
        """The `n` best translations of each text, best first. The beam is widened to `n` if it is narrower."""
        if not isinstance(n, int | np.integer) or n < 1:
            raise KformerError(f"Cannot give the {n!r} best translations; ask for 1 or more.")
        config = self._config(options | {"beam_size": max(int(n), self._config(options).beam_size)})
        rows = [self._reader(config).source(text) for text in as_list(texts)]
        return self._rejoin(rows, run_in_groups(self._search(config, int(n)), _parts(rows), beam=config.beam_size), n)

    def sample(
        self,
        texts: Iterable[str],
        top_k: int = Sampling().top_k,
        temperature: float = Sampling().temperature,
        seed: int | np.random.Generator = 0,
        **options: Any,
    ) -> list[Translation]:
        """Draw each piece from the `top_k` likeliest. A generator as `seed` carries one stream over many calls."""
        sampling, config = checked(Sampling, top_k=top_k, temperature=temperature), self._config(options, beam_size=1)
        if options.get("beam_size") not in (None, 1):
            raise KformerError("Sampling uses no beam; leave out beam_size.")
        if not isinstance(seed, np.random.Generator) and not (isinstance(seed, int | np.integer) and seed >= 0):
            raise KformerError(f"The seed is {seed!r}; give a whole number from 0, or a NumPy generator.")
        generator = np.random.default_rng(seed)
        rows = [self._reader(config).source(text) for text in as_list(texts)]
        draws = [generator.integers(DRAWS, size=len(ids) + config.extra_length).tolist() for ids in _parts(rows)]
        found = run_in_groups(self._search(config, 1, sampling), _parts(rows), draws, margin=config.extra_length)
        return [drawn for (drawn,) in self._rejoin(rows, found, 1)]

    def score(self, sources: Iterable[str], targets: Iterable[str | Sequence[int]], **options: Any) -> list[float]:
        """Score given translations as the search would. A target is text, or the `ids` of a `Translation`."""
        config, sources, targets = self._config(options), as_list(sources), as_list(targets, of_strings=False)
        if len(sources) != len(targets):
            raise KformerError(f"There are {len(sources)} sources and {len(targets)} targets; give one for each.")
        pairs = list(map(self._reader(config).pair, sources, targets))
        _warn_of_truncated([source.truncated or target.truncated for source, target in pairs], "pairs")
        run = self._compiled(score_pairs, 2, self.tokenizer, config)
        scores = iter(run_in_groups(run, *(_parts(pair[side] for pair in pairs) for side in (0, 1))))
        return [float(sum(itertools.islice(scores, len(source.parts)))) for source, _ in pairs]

    def attention(self, text: str, **options: Any) -> Attention:
        """Translate, and give the weights with which each piece of the translation looked at the source."""
        (best,) = self.search([text], **options)
        source, target = self._reader(self._config(options)).pair(text, best.ids)
        pieces = self.tokenizer.pieces
        columns, rows = ([pieces[i] for ids in side.parts for i in (*ids, END)] for side in (source, target))
        if len(columns) > MAX_PIECES:
            raise KformerError(
                f"A text of {len(columns):,} tokens is too long for an attention map; send less at once."
            )
        config, row, column = self.model.config, 0, 0
        weights = np.zeros((config.decoder_layers, config.heads, len(rows), len(columns)), np.float32)
        maps = run_in_groups(self._compiled(cross_attention, 2), source.parts, target.parts)
        for padded, source_ids, target_ids in zip(maps, source.parts, target.parts, strict=True):
            height, width = len(target_ids) + 1, len(source_ids) + 1
            weights[..., row : row + height, column : column + width] = padded[..., :height, :width]
            row, column = row + height, column + width
        return Attention(best.translation, columns, rows, weights)

    def evaluate(
        self,
        *corpus: CorpusSource,
        columns: str | Sequence[str] | None = None,
        encoding: str | None = None,
        **options: Any,
    ) -> evaluation.Scores:
        """Translate every source of a corpus, and score the result against its targets."""
        reader = read_corpus(*corpus, columns=columns, encoding=encoding)
        pairs = list(reader.as_written())
        for note in reader.notes():
            say(note)
        sources, references = zip(*pairs, strict=True)
        return evaluation.score(self.translate(sources, **options), [clean(text) for text in references])

    def _config(self, options: dict[str, Any], **fixed: Any) -> DecodingConfig:
        given = {name: value for name, value in options.items() if value is not None} | fixed
        return self._decoding.replace(given) if given else self._decoding

    def _search(self, config: DecodingConfig, n: int, sampling: Sampling | None = None) -> Callable[..., Any]:
        options = {"sampling": sampling, "n_best": n, "fixed_shapes": needs_fixed_shapes()}
        return self._compiled(decode, 2 if sampling else 1, self.tokenizer, config, **options)

    def _compiled(self, function: Callable[..., Any], tables: int, *first: Any, **last: Any) -> Callable[..., Any]:
        key = (function, *first, *last.values(), *map(id, self.model.weights))  # LoRA and `quantize` add weights
        if key not in self._functions:
            bound = functools.partial(function, self.model, *first, **last)
            self._functions[key] = compile_inference(bound, self.model, tables)
        return self._functions[key]

    def _rejoin(self, rows: list[Row], found: list[Decoded], n: int) -> list[list[Translation]]:
        """A row's second-best translation is made of its parts' second-best, and so on."""
        if not all(part.score[0] > IMPOSSIBLE / 2 for part in found):
            raise KformerError("The model's output is NaN or infinite; train it again with a lower learning rate.")
        remaining, results = iter(found), []
        for row in rows:
            parts = list(itertools.islice(remaining, len(row.parts)))
            ranks = [k for k in range(n) if not k or all(part.score[k] > IMPOSSIBLE / 2 for part in parts)]
            results.append([self._translation(row, parts, rank) for rank in ranks])
        return results

    def _translation(self, row: Row, parts: list[Decoded], rank: int) -> Translation:
        ids = [part.ids[rank][part.ids[rank] != PAD].tolist() for part in parts]
        return Translation(
            join(map(self.tokenizer.decode, ids)),
            float(sum(part.score[rank] for part in parts)),
            row.truncated or any(part.at_limit[rank] for part in parts),
            tuple(i for sentence in ids for i in (*sentence, END)),
        )


def load(model: str | os.PathLike[str]) -> Translator:
    """Open a model folder, whichever backend wrote it."""
    return translator_of(model_folder.read(model))


def translator_of(stored: model_folder.Stored) -> Translator:
    return Translator(stored.model, stored.tokenizer, **stored.decoding.model_dump())


def _parts(rows: Iterable[Row]) -> list[list[int]]:
    return [part for row in rows for part in row.parts]


def _warn_of_truncated(flags: list[bool], things: str) -> None:
    if any(flags):
        warn(f"{sum(flags)} of {len(flags)} {things} were cut short, first number {flags.index(True) + 1}")
