"""From what the user asked for to the data and the settings of a run."""

import contextlib
import functools
import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from kformer.backend.devices import Devices
from kformer.config import UNKNOWN, ModelConfig, Settings
from kformer.data.corpus import Corpus, CorpusSource, read_corpus
from kformer.data.prepare import Data, Scanned, Split, scan, split_pairs, tokenise
from kformer.layers.variants.own import own_classes
from kformer.storage import migration
from kformer.support.files import StrPath
from kformer.support.languages import Languages, parse_languages, suits
from kformer.support.messages import KformerError, say
from kformer.text.cleaning import Pair, clean
from kformer.text.imported import ImportedTokenizer
from kformer.text.tokenizer import Tokenizer
from kformer.text.tokenizer_file import check_usable
from kformer.training.auto_settings import Workload
from kformer.training.made.requests import Kind, Request, with_model
from kformer.training.made.store import MadePairs
from kformer.training.made.texts import Texts
from kformer.training.plain_task import with_room_for_targets
from kformer.training.run.checkpoints import RunState
from kformer.training.settings import UserSettings, resolve
from kformer.training.start import Start
from kformer.training.student import is_student


class Corpora(NamedTuple):
    """The corpora of a run, opened and not yet read."""

    training: Corpus
    validation: Corpus | None
    languages: Languages  # as the user gave them
    texts: Sequence[Request]  # with no translation

    @classmethod
    def of(
        cls,
        corpus: Sequence[CorpusSource],
        valid: Any,
        languages: Any,
        texts: Sequence[Request | None],
        **options: Any,
    ) -> "Corpora":
        """Open the corpora that `train` was given. The `options` are those of `read_corpus`."""
        validation = None
        if valid is not None:
            sources = valid if _is_list_of_paths(valid) else [valid]
            validation = read_corpus(*sources, **options).with_test_sets()
        training = read_corpus(*corpus, **options)
        return cls(
            training, validation, parse_languages(languages), [text for text in texts if text]
        )


class Plan(NamedTuple):
    """A run whose corpus and texts have been read, and whose settings are settled."""

    scanned: Scanned
    split: Split
    texts: Texts
    settings: Settings
    workload: Workload
    tokenizer: Tokenizer | None  # unless one is to be learnt
    languages: Languages


def plan_run(
    corpora: Corpora,
    user_settings: UserSettings,
    start: Start,
    devices: Devices,
    own_tokenizer: Tokenizer | None,
    out: Path,
    held: contextlib.ExitStack,
) -> Plan:
    """Read the corpora and the texts into temporary files, and settle the settings.

    The files last as long as `held` is open.
    """
    resumed = start.resumed
    resumed_settings = resumed.settings if resumed else None
    inherited = start.inherited
    # Resolved twice, so that a mistake in the settings is reported before the corpus is read.
    settings = resolve(user_settings, resumed_settings, inherited)
    own_classes(settings.model)  # likewise, for a class that is not registered
    tokenizer = _given_tokenizer(start, own_tokenizer)
    in_characters = settings.data.vocabulary == "characters"
    if tokenizer:
        in_characters = tokenizer.has_only_characters

    corpora = _for_resumed_run(corpora, resumed) if resumed else _for_new_run(corpora, start, out)
    scanned = held.enter_context(
        scan(corpora.training, corpora.validation, settings.data, steers_validation=not resumed)
    )
    languages = corpora.languages.filled_from(start.languages).filled_from(scanned.languages)
    workload = _workload(scanned, devices, start, settings.model, in_characters, languages)
    texts = Texts(out, start, held)
    for request in corpora.texts:
        texts.read(request, languages, workload.sample)
    if workload.is_student and not corpora.texts:
        say("a student learns more with --source-text, which its parent translates for it")

    workload = workload.with_text(texts.size, settings.training.real_share)
    settings = resolve(user_settings, resumed_settings, inherited, workload)
    if settings.training.replay_share and not resumed:
        _check_can_replay(start, languages)
        texts.add_replay()
    may_overlap = resumed is not None and resumed.trains_on_validation
    split = split_pairs(scanned, settings.data, may_overlap)
    return Plan(scanned, split, texts, settings, workload, tokenizer, languages)


def encode_data(plan: Plan, user_settings: UserSettings, start: Start) -> tuple[Data, RunState]:
    """Return the tokenised data, with the pairs that have been made, and the run's state."""
    resumed = start.resumed
    settings = plan.settings
    made = plan.texts.made_pairs()
    extend = start.is_fine_tuning and not resumed
    data = tokenise(plan.scanned, plan.split, _by_use(made), settings, plan.tokenizer, extend)
    fingerprints = data.fingerprints | {kind: pairs.fingerprint for kind, pairs in made.items()}
    data = data._replace(fingerprints=fingerprints)

    may_need_room = plan.workload.in_characters or settings.data.task == "plain"
    if may_need_room and not resumed and "decoding.extra_length" not in user_settings.names:
        settings = with_room_for_targets(settings, data.training.lengths)
    state = _starting_state(settings, data, resumed, start.is_fine_tuning)
    state.made = {kind: pairs.summary for kind, pairs in made.items()}

    if settings.data.task == "translation":
        line = f"the model translates {plan.languages}"
        if not plan.languages.pair:
            line += "; --languages names them, so that files can be checked against them"
        say(line)
    return data._replace(languages=plan.languages), state


def _by_use(made: dict[Kind, MadePairs]) -> dict[str, Callable[[], Iterator[Pair]]]:
    """Return what reads the pairs of each share of the batches: `text` and `replay`."""
    from_text = [pairs for kind, pairs in made.items() if kind != "replay"]
    readers: dict[str, Callable[[], Iterator[Pair]]] = {}
    if from_text:
        readers["text"] = lambda: (pair for pairs in from_text for pair in pairs.pairs())
    if "replay" in made:
        readers["replay"] = made["replay"].pairs
    return readers


def _can_replay(start: Start, languages: Languages) -> bool:
    """Return whether the run has a parent that translates English into the run's own target."""
    if not (start.stored and start.is_fine_tuning and languages.source):
        return False
    is_translator = start.stored.metadata.task == "translation"
    return is_translator and suits(languages.source, "en") and languages.suit(start.languages)


def _check_can_replay(start: Start, languages: Languages) -> None:
    if not _can_replay(start, languages):
        raise KformerError(
            "training.replay_share needs a model, given with --from, that translates English into "
            "this run's target language; leave it out, and give general text as --source-text."
        )


def as_tokenizer(given: Tokenizer | StrPath | None) -> Tokenizer | None:
    """Return the tokenizer that `train` was given, as itself or as a file."""
    if isinstance(given, str | os.PathLike):
        return Tokenizer.load(given)
    if isinstance(given, Tokenizer):
        check_usable(given)
    elif given is not None:
        raise KformerError(
            f"A tokenizer cannot be of type {type(given).__name__}; give a kformer.Tokenizer or "
            "its file."
        )
    return given


def _given_tokenizer(start: Start, own: Tokenizer | None) -> Tokenizer | None:
    """Return the starting model's tokenizer, or else the user's `own`. They must not differ."""
    if not start.stored:
        return own
    stored = start.stored.tokenizer
    may_have_gained_tokens = start.resumed and start.is_fine_tuning
    if own and own.proto != stored.proto and not may_have_gained_tokens:
        raise KformerError(
            "A model that is resumed or fine-tuned keeps its tokenizer, and the given one is "
            "another; leave it out, or train from scratch into a new --out."
        )
    return stored


def as_first_read(corpus: Corpus, state: RunState) -> Corpus:
    """Return a corpus as a run read it when it began, which may have been in an earlier release."""
    corpus = corpus.expecting(state.languages)
    if not state.reads_as_earlier_release:
        return corpus
    cleaner = functools.partial(clean, keep_invisible=state.keeps_invisible)
    return corpus.as_earlier_read(cleaner, migration.accelerator_rule(state.keeps_accelerators))


def _is_list_of_paths(value: Any) -> bool:
    if not isinstance(value, list | tuple) or not value:
        return False
    return all(isinstance(item, str | os.PathLike) for item in value)


def _for_new_run(corpora: Corpora, start: Start, out: Path) -> Corpora:
    """Return the corpora, with the training one held to the user's languages or the parent's.

    Each text gets the model that translates it.
    """
    if any(corpora.languages):
        way_out = "correct --languages"
        training = corpora.training.expecting(corpora.languages, way_out, insists=True)
    else:
        way_out = "to teach the model other languages than its own, name them with --languages"
        training = corpora.training.expecting(start.languages, way_out)
    texts = [with_model(request, start.parent, training, out) for request in corpora.texts]
    return corpora._replace(training=training, texts=texts)


def _for_resumed_run(corpora: Corpora, state: RunState) -> Corpora:
    """Return the corpora, set to be read as the run read them when it began."""
    training = as_first_read(corpora.training, state)
    validation = as_first_read(corpora.validation, state) if corpora.validation else None
    return corpora._replace(training=training, validation=validation)


def _workload(
    scanned: Scanned,
    devices: Devices,
    start: Start,
    model: ModelConfig,
    in_characters: bool,
    languages: Languages,
) -> Workload:
    """Return the facts that the automatic settings are chosen from."""
    workload = Workload(
        pairs=len(scanned.checksums),
        bytes_a_side=scanned.bytes_a_side,
        on_cpu=devices.on_cpu,
        in_characters=in_characters,
        sample=scanned.sample(),
    )
    if not (start.stored and start.is_fine_tuning):
        return workload
    parent = start.stored.model.config
    tokenizer = start.stored.tokenizer
    targets = (tokenizer.encode(target, target=True) for _, target in workload.sample)
    return workload._replace(
        parent_parameters=start.stored.model.count_params(),
        parent_is_imported=isinstance(start.stored.tokenizer, ImportedTokenizer),
        parent_is_post_norm=parent.norm == "post",
        is_student=is_student(model, parent),
        needs_new_tokens=any(UNKNOWN in ids for ids in targets),
        can_replay=_can_replay(start, languages),
    )


def _starting_state(
    settings: Settings, data: Data, resumed: RunState | None, has_parent: bool
) -> RunState:
    """Return a new state, or the resumed one with these settings. Its data must be the same."""
    if not resumed:
        return RunState(
            settings=settings,
            fingerprints=data.fingerprints,
            languages=data.languages,
            has_parent=has_parent,
        )
    for name, fingerprint in data.fingerprints.items():
        if fingerprint != resumed.fingerprints[name]:
            raise KformerError(
                f"Cannot resume, as the {name} data is not what this run began with; give the same "
                "corpus, or train into a new --out with --from."
            )
    return resumed.model_copy(update={"settings": settings})
