"""From what the user asked for to the data and the settings of a run."""

import functools
import os
from collections.abc import Sequence
from typing import Any, NamedTuple

from kformer.backend.devices import Devices
from kformer.data.corpus import Corpus, CorpusSource, read_corpus
from kformer.data.prepare import Data, Scanned, scan, tokenise
from kformer.storage import migration
from kformer.support.languages import Languages, parse_languages
from kformer.support.messages import say
from kformer.text.cleaning import clean
from kformer.text.imported import ImportedTokenizer
from kformer.training.auto_settings import Workload
from kformer.training.run.checkpoints import RunState
from kformer.training.settings import Asked, resolve, starting_state
from kformer.training.start import Start


class Corpora(NamedTuple):
    training: Corpus
    validation: Corpus | None
    languages: Languages  # as the user gave them

    @classmethod
    def of(
        cls, corpus: Sequence[CorpusSource], valid: Any, languages: Any, **options: Any
    ) -> "Corpora":
        is_files = (
            isinstance(valid, list | tuple)
            and valid
            and all(isinstance(v, str | os.PathLike) for v in valid)
        )
        validation = (
            None
            if valid is None
            else read_corpus(*(valid if is_files else [valid]), **options).with_test_sets()
        )
        return cls(read_corpus(*corpus, **options), validation, parse_languages(languages))


def prepare(
    corpora: Corpora, asked: Asked, start: Start, devices: Devices
) -> tuple[Data, RunState]:
    resumed = start.resumed
    sources = (asked, resumed.settings if resumed else None, start.inherited)
    settings = resolve(*sources)  # a mistake in the settings is reported before the corpus is read

    training, validation = _resumed(corpora, resumed) if resumed else _new(corpora, start)
    with scan(training, validation, settings.data, steers_validation=not resumed) as scanned:
        settings = resolve(*sources, _workload(scanned, devices, start))
        tokenizer, may_overlap = (
            start.stored and start.stored.tokenizer,
            bool(resumed and resumed.trains_on_validation),
        )
        data = tokenise(
            scanned, settings, tokenizer or None, extend=not resumed, may_overlap=may_overlap
        )
    state = starting_state(settings, data, resumed, start.is_fine_tuning)
    languages = corpora.languages.filled_from(start.languages).filled_from(data.languages)
    advice = (
        ""
        if languages.pair
        else "; --languages names them, so that files can be checked against them"
    )
    say(f"the model translates {languages}{advice}")
    return data._replace(languages=languages), state


def _new(corpora: Corpora, start: Start) -> tuple[Corpus, Corpus | None]:
    if any(corpora.languages):
        return corpora.training.expecting(
            corpora.languages, "correct --languages", insists=True
        ), corpora.validation
    way_out = "to teach the model other languages than its own, name them with --languages"
    return corpora.training.expecting(start.languages, way_out), corpora.validation


def _resumed(corpora: Corpora, state: RunState) -> tuple[Corpus, Corpus | None]:
    validation = corpora.validation and as_first_read(corpora.validation, state)
    return as_first_read(corpora.training, state), validation


def as_first_read(corpus: Corpus, state: RunState) -> Corpus:
    """Return a corpus as a run read it when it began, which may have been in an earlier release."""
    corpus = corpus.expecting(state.languages)
    if not state.reads_as_earlier_release:
        return corpus
    cleaner = functools.partial(clean, keep_invisible=state.keeps_invisible)
    return corpus.as_earlier_read(cleaner, migration.accelerator_rule(state.keeps_accelerators))


def _workload(scanned: Scanned, devices: Devices, start: Start) -> Workload:
    workload = Workload(
        len(scanned.checksums), scanned.bytes_a_side, devices.on_cpu, sample=scanned.sample()
    )
    if not (start.stored and start.is_fine_tuning):
        return workload
    return workload._replace(
        parent_parameters=start.stored.model.count_params(),
        parent_is_imported=isinstance(start.stored.tokenizer, ImportedTokenizer),
        parent_is_post_norm=start.stored.model.config.norm == "post",
    )
