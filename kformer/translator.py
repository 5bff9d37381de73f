"""Strings in, strings out."""

import contextlib
import functools
import itertools
import math
import os
import random
import weakref
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, overload

import numpy as np

from kformer.config import END, MAX_TOKENS, DecodingConfig, Sampling, checked
from kformer.data.corpus import CorpusSource, read_corpus
from kformer.decoding.decode import DecodingTask
from kformer.decoding.rules import DRAWS
from kformer.documents.pipeline import Job
from kformer.documents.summary import FileCounts
from kformer.engine.compiled import CompiledTasks
from kformer.evaluation import pipeline as evaluation
from kformer.evaluation.scores import Scores
from kformer.model import Transformer
from kformer.protection.faults import MISSING_LETTER, faults_to_report, find_faults
from kformer.protection.glossary import Glossary, GlossarySource, open_glossary
from kformer.protection.restoring import write_row
from kformer.protection.rows import Row, RowReader, as_list
from kformer.protection.search.parts import Candidate, search_parts
from kformer.storage import model_folder
from kformer.support.files import StrPath
from kformer.support.messages import KformerError, warn
from kformer.text.tokenizer import Tokenizer


@dataclass(frozen=True)
class Translation:
    translation: str
    score: float  # log-probability over the length penalty, summed over the row's sentences
    truncated: bool  # whether the row was too long, a word was cut in two, or a translation reached its limit
    ids: tuple[int, ...]  # the tokens that the search chose, with END after each sentence
    confidence: float = (
        1.0  # the geometric mean of those tokens' probabilities, and less where a letter is missing
    )
    faults: tuple[
        str, ...
    ] = ()  # placeholders, tags, terms and numbers not as in the source, and a missing letter


@dataclass(frozen=True)
class Attention:
    translation: str
    source: list[str]  # tokens, with `</s>` after each sentence
    target: list[str]
    weights: np.ndarray  # [blocks, heads, target, source]; each row adds up to 1


class Translator:
    """A model with its tokenizer. `kformer.train` and `kformer.load` give one.

    `options` are `decoding` settings, such as `beam_size=1` or `split_sentences=False`: here for every call, and in a
    method for that call. They override the settings that a loaded model carries.
    Every method also takes a `glossary`: a mapping or a file of terms and their translations.
    """

    def __init__(self, model: Transformer, tokenizer: Tokenizer, **options: Any) -> None:
        model_folder.check_vocabulary(model, tokenizer)
        self.model, self.tokenizer = model, tokenizer
        self.folder: StrPath | None = None  # where it was loaded from, which names it in a report
        self._decoding = model_folder.metadata_of(model).decoding.replace(options)
        self._languages = model_folder.metadata_of(model).languages
        self._tried: weakref.WeakSet[Glossary] = weakref.WeakSet()
        self._reader = functools.cache(
            lambda config: RowReader(tokenizer, config, model.config.position_limit)
        )
        self._tasks = CompiledTasks(model, tokenizer)

    @property
    def languages(self) -> tuple[str, str] | None:
        """The source and the target, such as `("en", "de")`, if they are known."""
        return self._languages.pair

    @overload
    def translate(
        self, text: str, *, glossary: GlossarySource | None = None, **options: Any
    ) -> str: ...
    @overload
    def translate(
        self, text: Iterable[str], *, glossary: GlossarySource | None = None, **options: Any
    ) -> list[str]: ...
    def translate(
        self, text: str | Iterable[str], *, glossary: GlossarySource | None = None, **options: Any
    ) -> str | list[str]:
        """A sentence or paragraph to its translation, or several to a list in the same order. Blank in, blank out."""
        texts, terms = (
            as_list([text] if isinstance(text, str) else text),
            open_glossary(glossary, self._languages),
        )
        results = self.search(texts, glossary=terms, **options)
        if (
            terms and terms not in self._tried
        ):  # only once, since most single sentences hold no term
            terms.warn_if_unused(texts)
            self._tried.add(terms)
        _warn_of_truncated([result.truncated for result in results], "translations")
        is_protected = options.get("protect") or self._decoding.protect
        reported = [faults_to_report(result.faults, is_protected) for result in results]
        if faulty := [(number, faults) for number, faults in enumerate(reported, 1) if faults]:
            number, faults = faulty[0]
            warn(
                f"{len(faulty)} of {len(results)} translations have faults, first number {number}: {faults[0]}"
            )
        return (
            results[0].translation
            if isinstance(text, str)
            else [result.translation for result in results]
        )

    def search(self, texts: Iterable[str], **options: Any) -> list[Translation]:
        """Translations with their scores, confidence, faults and `truncated` flags."""
        config = self._config(options)
        return [
            best for (best,) in self._translations(self._rows(texts, config, options), config, 1)
        ]

    def n_best(self, texts: Iterable[str], n: int, **options: Any) -> list[list[Translation]]:
        """Return up to `n` different translations of each text, best first.

        The beam is at least `n`, and has no margin.
        """
        if not isinstance(n, int | np.integer) or n < 1:
            raise KformerError(f"Cannot give the {n!r} best translations; ask for 1 or more.")
        config = self._config(
            options, beam_size=max(int(n), self._config(options).beam_size), beam_margin=None
        )
        ranked = self._translations(self._rows(texts, config, options), config, int(n))
        return [_without_repeats(results) for results in ranked]

    def sample(
        self,
        texts: Iterable[str],
        top_k: int = Sampling().top_k,
        temperature: float = Sampling().temperature,
        seed: int | np.random.Generator | None = None,
        **options: Any,
    ) -> list[Translation]:
        """Draw each token from the `top_k` likeliest.

        Each call draws anew, unless a `seed` is given. A generator as `seed` carries one stream over many calls.
        """
        sampling, config = (
            checked(Sampling, top_k=top_k, temperature=temperature),
            self._config(options, beam_size=1),
        )
        if options.get("beam_size") not in (None, 1):
            raise KformerError("Sampling uses no beam; leave out beam_size.")
        is_number = isinstance(seed, int | np.integer) and seed >= 0
        if not (seed is None or is_number or isinstance(seed, np.random.Generator)):
            raise KformerError(
                f"The seed is {seed!r}; give a whole number from 0, or a NumPy generator."
            )
        if seed is None:
            seed = random.getrandbits(
                64
            )  # as Keras does, so that `keras.utils.set_random_seed` fixes it
        generator = np.random.default_rng(seed)
        rows = self._rows(texts, config, options)
        draws = [
            generator.integers(DRAWS, size=len(ids) + config.extra_length).tolist()
            for ids in _ids(rows)
        ]
        return [drawn for (drawn,) in self._translations(rows, config, 1, sampling, draws)]

    def score(
        self, sources: Iterable[str], targets: Iterable[str | Sequence[int]], **options: Any
    ) -> list[float]:
        """Score given translations as the search would. A target is text, or the `ids` of a `Translation`."""
        config, sources, targets = (
            self._config(options),
            as_list(sources),
            as_list(targets, of_strings=False),
        )
        if len(sources) != len(targets):
            raise KformerError(
                f"There are {len(sources)} sources and {len(targets)} targets; give one for each."
            )
        reader, glossary = (
            self._reader(config),
            open_glossary(options.get("glossary"), self._languages),
        )
        pairs = [
            reader.pair(source, target, glossary)
            for source, target in zip(sources, targets, strict=True)
        ]
        _warn_of_truncated(
            [source.truncated or target.truncated for source, target in pairs], "pairs"
        )
        sides = (_ids(pair[side] for pair in pairs) for side in (0, 1))
        scores = iter(self._tasks.run(DecodingTask.score, *sides, config=config))
        return [float(sum(itertools.islice(scores, len(source.ids)))) for source, _ in pairs]

    def attention(self, text: str, **options: Any) -> Attention:
        """Translate, and give the weights with which each token of the translation looked at the source."""
        (best,), glossary = (
            self.search([text], **options),
            open_glossary(options.get("glossary"), self._languages),
        )
        source, target = (
            row.ids for row in self._reader(self._config(options)).pair(text, best.ids, glossary)
        )
        tokens = self.tokenizer.pieces
        columns, rows = (
            [tokens[i] for ids in side for i in (*ids, END)] for side in (source, target)
        )
        if len(columns) > MAX_TOKENS:
            raise KformerError(
                f"A text of {len(columns):,} tokens is too long for an attention map; send less."
            )
        config, row, column = self.model.config, 0, 0
        weights = np.zeros(
            (config.decoder_layers, config.heads, len(rows), len(columns)), np.float32
        )
        maps = self._tasks.run(DecodingTask.attention, source, target, config=DecodingConfig())
        for padded, source_ids, target_ids in zip(maps, source, target, strict=True):
            height, width = len(target_ids) + 1, len(source_ids) + 1
            weights[..., row : row + height, column : column + width] = padded[..., :height, :width]
            row, column = row + height, column + width
        return Attention(best.translation, columns, rows, weights)

    def evaluate(
        self,
        *corpus: CorpusSource,
        columns: str | Sequence[str] | None = None,
        encoding: str | None = None,
        against: "Translator | StrPath | None" = None,
        report: StrPath | None = None,
        translations: StrPath | None = None,
        overwrite: bool = False,
        glossary: GlossarySource | None = None,
        **options: Any,
    ) -> Scores:
        """Translate every source of a corpus, and score the result against its targets.

        With another model, or a file of its translations, as `against`, the result is a `Comparison`.
        `report` names an HTML file to write, and `translations` a text file that keeps this model's translations.
        Without `overwrite`, the only file that they may replace is an earlier report.
        """
        test_set = read_corpus(*corpus, columns=columns, encoding=encoding).with_test_sets()
        files = glossary if isinstance(glossary, list | tuple) else [glossary]
        outputs = evaluation.open_outputs(
            report, translations, overwrite, [*test_set.paths, against, *files]
        )
        contenders = [contender(model, options) for model in (self, against) if model is not None]
        return evaluation.evaluate(test_set, contenders, glossary, *outputs)

    def translate_file(
        self,
        file: StrPath,
        out: StrPath,
        *,
        memory: StrPath | Sequence[StrPath] = (),
        glossary: GlossarySource | None = None,
        redo_fuzzy: bool = False,
        overwrite: bool = False,
        to: str | None = None,
        encoding: str | None = None,
        **options: Any,
    ) -> FileCounts:
        """Translate what a localisation file, a page or a subtitle file lacks, as `kformer translate-file` does."""
        job = Job(Path(file), out, overwrite, encoding, to)
        job.check_languages(self._languages)
        job.read_memory([memory] if isinstance(memory, str | os.PathLike) else list(memory or ()))
        return job.run(
            functools.partial(self.search, **options),
            open_glossary(glossary, self._languages),
            redo_fuzzy,
        )

    def _config(self, options: dict[str, Any], **fixed: Any) -> DecodingConfig:
        """`None` leaves a setting as it is, except that it turns the margin off."""
        given = {
            name: x
            for name, x in options.items()
            if name != "glossary" and (x is not None or name == "beam_margin")
        }
        given |= fixed
        return self._decoding.replace(given) if given else self._decoding

    def _rows(
        self, texts: Iterable[str], config: DecodingConfig, options: dict[str, Any]
    ) -> list[Row]:
        reader, glossary = (
            self._reader(config),
            open_glossary(options.get("glossary"), self._languages),
        )
        return [reader.source(text, glossary) for text in as_list(texts)]

    def _translations(
        self,
        rows: list[Row],
        config: DecodingConfig,
        n: int,
        sampling: Sampling | None = None,
        draws: Any = None,
    ) -> list[list[Translation]]:
        """Search for the translation of every part, and put each row together again."""
        parts = [part for row in rows for part in row.parts if part.is_searched]
        found = search_parts(
            functools.partial(self._tasks.run, config=config), parts, n, sampling, draws
        )
        if not all(found):
            advice = "train it again with a lower learning rate"
            advice = (
                "it overflows float16, so use bfloat16"
                if self.model.compute_dtype == "float16"
                else advice
            )
            raise KformerError(f"The model's output is NaN or infinite; {advice}.")
        remaining = iter(found)
        return [
            self._ranked(row, list(itertools.islice(remaining, len(row.ids))), n, config)
            for row in rows
        ]

    def _ranked(
        self, row: Row, found: list[list[Candidate]], n: int, config: DecodingConfig
    ) -> list[Translation]:
        """A row's second-best translation is made of its parts' second-best, and so on."""
        results = []
        for parts in zip(*found, strict=False) if found else [()] * n:
            chosen = [part.chosen for part in parts]
            text, score = (
                write_row(row, chosen, self.tokenizer, config.protect),
                sum(part.score for part in parts),
            )
            truncated = row.truncated or any(part.at_limit for part in parts)
            each = (part.ids for part in chosen)
            ids = tuple(
                i
                for x in row.parts
                if x.has_words
                for i in (*(next(each) if x.is_searched else ()), END)
            )
            log_prob = sum(
                x.score * ((6 + len(x.chosen.ids)) / 6) ** config.length_penalty for x in parts
            )
            confidence = math.exp(
                min(log_prob, 0) / max(sum(len(part.ids) + 1 for part in chosen), 1)
            )
            faults = tuple(
                fault.text for fault in find_faults(row.given, text, row.glossary, self._languages)
            )
            if unknown := max((part.unknown for part in parts), default=0.0):
                faults += (MISSING_LETTER,)
                confidence *= 1 - unknown
            results.append(Translation(text, float(score), truncated, ids, confidence, faults))
        return results


def load(model: StrPath) -> Translator:
    """Open a model folder, whichever backend wrote it."""
    return translator_of(model_folder.read(model), model)


def translator_of(stored: model_folder.Stored, folder: StrPath | None = None) -> Translator:
    stored.model.metadata = stored.metadata.model_dump_json()
    translator = Translator(stored.model, stored.tokenizer)
    translator.folder = folder
    translator._tasks.is_cache_trusted = (
        not stored.model.config.has_own_attention
    )  # all else is kformer's own code
    return translator


@contextlib.contextmanager
def sharing_compiled(parent: model_folder.Stored, child: Translator) -> Iterator[Translator]:
    """Give a translator for `parent` that runs the compiled functions of `child`, so that they compile only once.

    `child` must still have the parent's weights. It may have more tokens, which are hidden meanwhile.
    """
    translator = translator_of(parent)
    translator._tasks = child._tasks
    with child._tasks.with_vocabulary_of(len(parent.tokenizer)):
        yield translator


def has_compiled(translator: Translator) -> bool:
    return translator._tasks.has_compiled


def loss_per_token(translator: Translator, pairs: Sequence[tuple[str, str]]) -> float:
    """Return the model's loss on pairs as training reads them, with no text rule and no label smoothing."""
    return translator._tasks.loss_per_token(translator.tokenizer, pairs)


def contender(model: Translator | StrPath, options: dict[str, Any]) -> evaluation.Model | Path:
    """A translator, a model folder or a file of translations, made ready for an evaluation."""
    if not isinstance(model, Translator):
        if not isinstance(model, str | os.PathLike):
            raise KformerError(
                f"Cannot evaluate against a {type(model).__name__}; give a Translator or a path."
            )
        if evaluation.is_translations(Path(model)):
            return Path(model)
        model = load(model)
    return evaluation.Model(
        model.folder, model._languages, functools.partial(model.search, **options)
    )


def _without_repeats(results: list[Translation]) -> list[Translation]:
    """Keep the first result with each text. Different tokens can spell the same one."""
    by_text: dict[str, Translation] = {}
    for result in results:
        by_text.setdefault(result.translation, result)
    return list(by_text.values())


def _ids(rows: Iterable[Row]) -> list[list[int]]:
    return [ids for row in rows for ids in row.ids]


def _warn_of_truncated(flags: list[bool], things: str) -> None:
    if any(flags):
        warn(
            f"{sum(flags)} of {len(flags)} {things} were cut short, first number {flags.index(True) + 1}"
        )
