"""The `Translator`, which takes strings and returns strings.

Every method that translates takes the same three steps:

1. `_read_rows` reads each string as a row: its sentences, as ids.
2. `_search_rows` has the model search for the translations of each sentence.
3. `_write_translation` turns a row's ids back into text, and checks that text.
"""

import functools
import itertools
import os
import random
import weakref
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast, overload

import numpy as np

from kformer.backend.startup import register_with_keras
from kformer.config import DRAWS, DecodingConfig, Sampling, checked
from kformer.data.corpus import CorpusSource, read_corpus
from kformer.engine import Engine, attention_maps
from kformer.engine.attention_maps import Attention
from kformer.protection.glossary import Glossary, GlossarySource, joined, open_glossary
from kformer.protection.restoring import write_row
from kformer.protection.rows import Row, RowReader, as_list
from kformer.protection.search.parts import Candidate, search_parts
from kformer.protection.translations import (
    Translation,
    assess,
    group_by_rank,
    warn_of_faults,
    warn_of_truncated,
    without_repeats,
)
from kformer.storage import litert_folder
from kformer.storage.description import Metadata, is_litert, read_description
from kformer.support.files import StrPath
from kformer.support.messages import KformerError
from kformer.text.tokenizer import Tokenizer

# Each of these is imported where it is used. A LiteRT export must translate without Keras, and
# its first line should not wait for the readers of files or for sacreBLEU.
if TYPE_CHECKING:
    from kformer.documents.summary import FileCounts
    from kformer.engine.on_keras import KerasEngine
    from kformer.evaluation import pipeline as evaluation
    from kformer.evaluation.scores import Scores
    from kformer.model import Transformer
    from kformer.storage.model_folder import Stored


class Translator:
    """A model with its tokenizer. `kformer.train` and `kformer.load` return one.

    `options` are `decoding` settings, such as `beam_size=1` or `split_sentences=False`. Given here
    they apply to every call, and given to a method they apply to that call. They override the
    settings that a loaded model carries.

    Every method also takes a `glossary`: a mapping or a file of terms and their translations.
    """

    def __init__(self, model: "Transformer", tokenizer: Tokenizer, **options: Any) -> None:
        from kformer.engine.on_keras import KerasEngine
        from kformer.storage import model_folder

        model_folder.check_vocabulary(model, tokenizer)
        metadata = model_folder.metadata_of(model)
        self._stand_on(KerasEngine(model, tokenizer), tokenizer, metadata)
        self._decoding = metadata.decoding.replace(options)

    def _stand_on(
        self,
        engine: Engine,
        tokenizer: Tokenizer,
        metadata: Metadata,
        terms: Glossary | None = None,
    ) -> None:
        """Set the translator up on an engine. Any `terms` apply to every call."""
        self.engine = engine
        self.tokenizer = tokenizer
        self.folder: StrPath | None = None  # where it was loaded from, which names it in a report
        self._decoding = metadata.decoding
        self._terms = terms
        self._languages = metadata.languages
        self._task = metadata.task
        self._glossaries_seen: weakref.WeakSet[Glossary] = weakref.WeakSet()
        self._reader_for = functools.cache(
            lambda config: RowReader(tokenizer, config, engine.config.position_limit)
        )

    @property
    def model(self) -> "Transformer":
        """The Keras model. A LiteRT export has none."""
        return self.engine.model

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
        """Return the translation of a sentence or paragraph, or a list of them for several.

        The list keeps the order of the texts, and a blank text gives a blank translation.
        """
        texts = as_list([text] if isinstance(text, str) else text)
        terms = open_glossary(glossary, self._languages)
        results = self.search(texts, glossary=terms, **options)

        # Only on a glossary's first use, since most single sentences hold no term.
        if terms and terms not in self._glossaries_seen:
            terms.warn_if_unused(texts)
            self._glossaries_seen.add(terms)
        warn_of_truncated([result.truncated for result in results], "translations")
        warn_of_faults(results, is_protected=options.get("protect") or self._decoding.protect)

        translations = [result.translation for result in results]
        return translations[0] if isinstance(text, str) else translations

    def search(self, texts: Iterable[str], **options: Any) -> list[Translation]:
        """Return each text's translation, with its score, confidence, faults and `truncated`."""
        config = self._config(options)
        rows = self._read_rows(texts, config, options)
        return [best for (best,) in self._search_rows(rows, config)]

    def n_best(self, texts: Iterable[str], n: int, **options: Any) -> list[list[Translation]]:
        """Return up to `n` different translations of each text, best first.

        The beam is at least `n`, and has no margin.
        """
        if not isinstance(n, int | np.integer) or n < 1:
            raise KformerError(f"Cannot give the {n!r} best translations; ask for 1 or more.")
        n = int(n)
        beam_size = max(n, self._config(options).beam_size)
        config = self._config(options, beam_size=beam_size, beam_margin=None)
        rows = self._read_rows(texts, config, options)
        return [without_repeats(results) for results in self._search_rows(rows, config, n)]

    def sample(
        self,
        texts: Iterable[str],
        top_k: int = Sampling().top_k,
        temperature: float = Sampling().temperature,
        seed: int | np.random.Generator | None = None,
        **options: Any,
    ) -> list[Translation]:
        """Return a translation of each text, with each token drawn from the `top_k` likeliest.

        Each call draws anew, unless a `seed` is given. A generator as `seed` carries one stream
        over many calls.
        """
        sampling = checked(Sampling, top_k=top_k, temperature=temperature)
        config = self._config(options, beam_size=1)
        if options.get("beam_size") not in (None, 1):
            raise KformerError("Sampling uses no beam; leave out beam_size.")
        generator = _random_generator(seed)
        rows = self._read_rows(texts, config, options)
        draws = _draw_for_each_step(generator, rows, config.extra_length)
        results = self._search_rows(rows, config, sampling=sampling, draws=draws)
        return [drawn for (drawn,) in results]

    def _read_rows(
        self, texts: Iterable[str], config: DecodingConfig, options: dict[str, Any]
    ) -> list[Row]:
        """Read each text as a row of parts. A part is a sentence, or a share of a long one."""
        reader = self._reader_for(config)
        glossary = self._glossary(options)
        return [reader.source(text, glossary) for text in as_list(texts)]

    def _search_rows(
        self,
        rows: list[Row],
        config: DecodingConfig,
        n: int = 1,
        sampling: Sampling | None = None,
        draws: Sequence[list[int]] = (),
    ) -> list[list[Translation]]:
        """Return up to `n` translations of each row. All the rows' parts are searched together."""
        parts = [part for row in rows for part in row.parts if part.is_searched]
        run = functools.partial(self.engine.run, config=config)
        found = search_parts(run, parts, n, sampling, draws)
        if not all(found):
            raise self.engine.not_finite_error()

        results = []
        for row, found_for_row in zip(rows, _split_by_row(found, rows), strict=True):
            ranks = group_by_rank(found_for_row, n)
            results.append([self._write_translation(row, rank, config) for rank in ranks])
        return results

    def _write_translation(
        self, row: Row, candidates: Sequence[Candidate], config: DecodingConfig
    ) -> Translation:
        """Return the translation of a row that is made of one candidate for each searched part."""
        chosen = [candidate.chosen for candidate in candidates]
        text = write_row(row, chosen, self.tokenizer, config.protect)
        return assess(text, row, candidates, config.length_penalty, self._languages, self._task)

    def score(
        self, sources: Iterable[str], targets: Iterable[str | Sequence[int]], **options: Any
    ) -> list[float]:
        """Return the scores that the search would give to these translations.

        A target is text, or the `ids` of a `Translation`.
        """
        scored = self.scored_pairs(sources, targets, **options)
        warn_of_truncated([truncated for _, truncated in scored], "pairs")
        return [score for score, _ in scored]

    def scored_pairs(
        self, sources: Iterable[str], targets: Iterable[str | Sequence[int]], **options: Any
    ) -> list[tuple[float, bool]]:
        """Return each pair's `score`, and whether either of its sides was cut short."""
        config = self._config(options)
        sources = as_list(sources)
        targets = as_list(targets, of_strings=False)
        if len(sources) != len(targets):
            raise KformerError(
                f"There are {len(sources)} sources and {len(targets)} targets; give one for each."
            )
        reader = self._reader_for(config)
        glossary = self._glossary(options)
        pairs = [
            reader.pair(source, target, glossary)
            for source, target in zip(sources, targets, strict=True)
        ]
        truncated = [source.truncated or target.truncated for source, target in pairs]

        source_rows = [source for source, _ in pairs]
        target_rows = [target for _, target in pairs]
        scores = self.engine.run(
            "score",
            _ids_of_parts(source_rows),
            _ids_of_parts(target_rows),
            config=config,
        )
        totals = [float(sum(of_row)) for of_row in _split_by_row(scores, source_rows)]
        return list(zip(totals, truncated, strict=True))

    def attention(self, text: str, **options: Any) -> Attention:
        """Translate a text, and return the weights with which each token looked at the source."""
        (best,) = self.search([text], **options)
        glossary = self._glossary(options)
        reader = self._reader_for(self._config(options))
        source, target = reader.pair(text, best.ids, glossary)

        source_tokens = attention_maps.tokens_of(source.ids, self.tokenizer)
        target_tokens = attention_maps.tokens_of(target.ids, self.tokenizer)
        attention_maps.check_length(source_tokens)
        maps = self.engine.run("attention", source.ids, target.ids, config=DecodingConfig())
        weights = attention_maps.join(maps, source.ids, target.ids, self.engine.config)
        return Attention(best.translation, source_tokens, target_tokens, weights)

    def evaluate(
        self,
        *corpus: CorpusSource,
        columns: str | Sequence[str] | None = None,
        encoding: str | None = None,
        references: Sequence[StrPath | Sequence[str]] = (),
        against: "Translator | StrPath | None" = None,
        report: StrPath | None = None,
        translations: StrPath | None = None,
        overwrite: bool = False,
        glossary: GlossarySource | None = None,
        **options: Any,
    ) -> "Scores":
        """Translate every source of a corpus, and score the result against its targets.

        Each of the further `references` is a file or a list, with a line for each pair.

        With another model, or a file of its translations, as `against`, the result is a
        `Comparison`. `report` names an HTML file to write, and `translations` a text file that
        keeps this model's translations. Without `overwrite`, the only file that they may replace
        is an earlier report.
        """
        from kformer.evaluation import pipeline as evaluation

        test_set = read_corpus(*corpus, columns=columns, encoding=encoding).with_test_sets()
        references = evaluation.as_references(references)
        glossaries = glossary if isinstance(glossary, list | tuple) else [glossary]
        inputs = [*test_set.paths, *references, against, *glossaries]
        outputs = evaluation.open_outputs(report, translations, overwrite, inputs)
        contenders = [contender(self, options)]
        if against is not None:
            contenders.append(contender(against, options))
        return evaluation.evaluate(test_set, contenders, glossary, *outputs, references)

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
    ) -> "FileCounts":
        """Translate what a localisation file, a page or a subtitle file lacks.

        This is what `kformer translate-file` does.
        """
        from kformer.documents.pipeline import Job

        job = Job(Path(file), out, overwrite, encoding, to)
        job.check_languages(self._languages)
        memories = [memory] if isinstance(memory, str | os.PathLike) else list(memory or ())
        job.read_memory(memories)
        search = functools.partial(self.search, **options)
        terms = open_glossary(glossary, self._languages)
        return job.run(search, terms, redo_fuzzy)

    def _config(self, options: dict[str, Any], **fixed: Any) -> DecodingConfig:
        """Return the settings for one call: the translator's, then `options`, then `fixed`.

        An option of `None` leaves a setting as it is, except that it turns the margin off.
        """
        overrides = {
            name: value
            for name, value in options.items()
            if value is not None or name == "beam_margin"
        }
        overrides.pop("glossary", None)
        overrides |= fixed
        return self._decoding.replace(overrides) if overrides else self._decoding

    def _glossary(self, options: dict[str, Any]) -> Glossary | None:
        """Return the terms for one call: an export's own, and those that the call gives."""
        given = open_glossary(options.get("glossary"), self._languages)
        return joined(self._terms, given)


def load(model: StrPath) -> Translator:
    """Open a model folder, whichever backend wrote it, or a version of a LiteRT export."""
    if is_litert(model):
        return _load_litert(Path(model))
    read_description(model)  # which explains a wrong path, even where Keras is not installed
    from kformer.storage import model_folder

    register_with_keras()
    return translator_of(model_folder.read(model), model)


def _load_litert(folder: Path) -> Translator:
    """Return a translator that runs on LiteRT, and imports neither TensorFlow nor Keras."""
    export = litert_folder.read(folder)
    translator = Translator.__new__(Translator)
    translator._stand_on(export.engine, export.tokenizer, export.metadata, export.glossary)
    translator.folder = folder
    return translator


def translator_of(stored: "Stored", folder: StrPath | None = None) -> Translator:
    """Return a translator for a model that kformer itself built, with its stored settings."""
    stored.model.metadata = stored.metadata.model_dump_json()
    translator = Translator(stored.model, stored.tokenizer)
    translator.folder = folder
    # Only a user's own part can disagree with the cache, since all else is kformer's own code.
    keras_engine(translator).is_cache_trusted = not stored.model.config.own_parts
    return translator


def contender(model: Translator | StrPath, options: dict[str, Any]) -> "evaluation.Model | Path":
    """Return a translator, a model folder or a file of translations as an evaluation takes it."""
    from kformer.evaluation import pipeline as evaluation

    if isinstance(model, str | os.PathLike):
        if evaluation.is_translations(Path(model)):
            return Path(model)
        model = load(model)
    if not isinstance(model, Translator):
        raise KformerError(
            f"Cannot evaluate against a {type(model).__name__}; give a Translator or a path."
        )
    search = functools.partial(model.search, **options)
    return evaluation.Model(model.folder, model._languages, search, model._task, model._terms)


def keras_engine(translator: Translator) -> "KerasEngine":
    """Return the engine of a translator that was made from a Keras model."""
    return cast("KerasEngine", translator.engine)


def _ids_of_parts(rows: Iterable[Row]) -> list[list[int]]:
    """Return the ids of every searched part of the rows, in one list."""
    return [ids for row in rows for ids in row.ids]


def _split_by_row(results: list[Any], rows: Iterable[Row]) -> list[list[Any]]:
    """Cut a list that has a result for each searched part into one list for each row."""
    remaining = iter(results)
    return [list(itertools.islice(remaining, len(row.ids))) for row in rows]


def _random_generator(seed: int | np.random.Generator | None) -> np.random.Generator:
    """Return the generator that a `seed` of `Translator.sample` stands for."""
    if seed is None:
        # From `random`, as in Keras, so that `keras.utils.set_random_seed` fixes it.
        seed = random.getrandbits(64)
    is_whole_number = isinstance(seed, int | np.integer) and seed >= 0
    if not (is_whole_number or isinstance(seed, np.random.Generator)):
        raise KformerError(
            f"The seed is {seed!r}; give a whole number from 0, or a NumPy generator."
        )
    return np.random.default_rng(seed)


def _draw_for_each_step(
    generator: np.random.Generator, rows: list[Row], extra_length: int
) -> list[list[int]]:
    """Return for each searched part a random number for every token that it may be given."""
    longest_outputs = [len(ids) + extra_length for ids in _ids_of_parts(rows)]
    return [generator.integers(DRAWS, size=length).tolist() for length in longest_outputs]
