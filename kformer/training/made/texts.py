"""A run's untranslated texts, from reading them to the pairs that it trains on."""

import contextlib
import hashlib
import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from kformer.backend.configured import seeded
from kformer.config import Settings
from kformer.data.likeness import Likeness
from kformer.data.monolingual import Text, read_text
from kformer.protection.translations import Translation
from kformer.storage.card import with_cards_licence
from kformer.storage.description import TFLITE, WEIGHTS, is_litert, read_description
from kformer.support.files import current
from kformer.support.languages import Languages
from kformer.support.messages import KformerError, say
from kformer.text.cleaning import Pair
from kformer.training import auto_settings
from kformer.training.auto_settings import Workload
from kformer.training.made import checks, store
from kformer.training.made.making import Allowance, Maker
from kformer.training.made.requests import KINDS, REPLAY, Kind, Request
from kformer.training.made.store import MadePairs, Provenance
from kformer.training.run.checkpoints import RunState, sha256_of
from kformer.training.start import Start
from kformer.translator import Translator, load, translator_of

_SHARE_OF_TIME = 1 / 3  # of `training.minutes`, for making all of a run's pairs


class Texts:
    """The texts of a run in the folder `run`. Their temporary files last as long as `held`."""

    def __init__(self, run: Path, start: Start, held: contextlib.ExitStack) -> None:
        self._run = run
        self._start = start
        self._held = held
        self._read: list[tuple[Request, Text]] = []

    @property
    def size(self) -> int:
        """The bytes of text that have been read."""
        return sum(text.size for _, text in self._read)

    def read(self, request: Request, languages: Languages, sample: Sequence[Pair]) -> None:
        """Read a text, and check it against the run's languages and a `sample` of its corpus."""
        resumed = self._start.resumed
        if not resumed:
            checks.check_languages(request, languages)
        text = self._held.enter_context(read_text(request.paths, request.encoding))
        if resumed:
            self._check_same(request, text, resumed)
        else:
            checks.check_text(request, text, Likeness(sample))
        self._read.append((request, text))

    def add_replay(self) -> None:
        """Add the general sentences, for the parent to translate before any other text."""
        text = self._held.enter_context(read_text(REPLAY.paths, encoding=None))
        self._read.insert(0, (REPLAY._replace(model=self._start.parent), text))

    def make_pairs(self, settings: Settings, workload: Workload, validation: list[Pair]) -> None:
        """Translate each text and store its pairs, unless an earlier start of this run has."""
        self._check_none_left_out()
        if not self._read:
            return
        seconds = 60 * (settings.training.minutes or math.inf) * _SHARE_OF_TIME / len(self._read)
        trained_bytes = auto_settings.bytes_to_train_on(workload, settings.training)
        for request, text in self._read:
            share = settings.training.replay_share if request.kind == "replay" else 1
            allowance = Allowance(share * trained_bytes, seconds)
            provenance = _provenance(request, text, repr((allowance, settings.data, validation)))
            stored = store.read(self._run, request.kind)
            if stored and stored.total and stored.provenance == provenance:
                say(f"reusing the {stored.total:,} pairs that were made from {request.name}")
                continue
            say(f"translating {request.name} with {request.model}")
            maker = Maker(request, text, settings.data, validation)
            search = _Search(self._translator(request), request, Likeness(workload.sample))
            store.write(self._run, request.kind, provenance, maker.pairs(search, allowance))
            maker.report()
            if not maker.made and request.kind != "replay":
                raise KformerError(
                    f"No line of {request.name} gave a pair that is fit to train on; give other "
                    f"text, or a better model than {request.model}."
                )

    def made_pairs(self) -> dict[Kind, MadePairs]:
        """Return the stored pairs of each kind. A resumed run has those that it began with."""
        resumed = self._start.resumed
        if resumed:
            kinds = [kind for kind in KINDS if kind in resumed.fingerprints]
        else:
            kinds = [request.kind for request, _ in self._read]
        found = {}
        for kind in kinds:
            made = store.read(self._run, kind)
            if not made or (resumed and made.fingerprint != resumed.fingerprints[kind]):
                raise KformerError(
                    f"The made pairs in {store.folder_of(self._run, kind)} are missing or damaged; "
                    "put them back, or train into a new --out with --from."
                )
            if made.total:
                found[kind] = made
        return found

    def _check_none_left_out(self) -> None:
        """Refuse to begin without a text that an earlier start of this run made pairs from."""
        given = {request.kind for request, _ in self._read}
        for kind in ("source-text", "target-text"):
            stored = store.read(self._run, kind)
            if stored and stored.total and kind not in given:
                raise KformerError(
                    f"{self._run} has pairs that were made from a --{kind}, by a run that stopped "
                    "before its first checkpoint; give that text and its model again, or choose "
                    "another --out."
                )

    def _check_same(self, request: Request, text: Text, resumed: RunState) -> None:
        """Refuse a text or a model that is not what a resumed run made its pairs from."""
        made = self.made_pairs().get(request.kind)
        is_same = made is not None and made.provenance.text_sha256 == text.fingerprint
        if made and request.model:
            is_same &= made.provenance.weights_sha256 == _weights_sha256(request.model)
        if not is_same:
            raise KformerError(
                f"Cannot resume, as this run did not begin with this --{request.kind} and this "
                "model for it; leave them out, or train into a new --out with --from."
            )

    def _translator(self, request: Request) -> Translator:
        assert request.model
        if self._start.stored and request.model == self._start.parent:
            return translator_of(self._start.stored)
        with seeded(0):  # so that loading draws nothing from the caller's `random`
            return load(request.model)


class _Search:
    """A model's search. Its first translations must show that it translates the right way.

    Back-translation samples, since varied sources teach more. A LiteRT export cannot.
    """

    def __init__(self, translator: Translator, request: Request, likeness: Likeness) -> None:
        self._translator = translator
        self._request = request
        self._likeness = likeness
        assert request.model
        self._samples = request.side == "target" and not is_litert(request.model)
        self._generator = np.random.default_rng(0)
        self._is_checked = request.kind == "replay"

    def __call__(self, lines: list[str]) -> list[Translation]:
        if self._samples:
            results = self._translator.sample(lines, seed=self._generator)
        else:
            results = self._translator.search(lines)
        if not self._is_checked:
            translations = [result.translation for result in results]
            checks.check_translations(self._request, translations, self._likeness)
            self._is_checked = True
        return results


def _provenance(request: Request, text: Text, conditions: str) -> Provenance:
    assert request.model
    metadata = with_cards_licence(read_description(request.model).metadata, request.model)
    conditions += repr(metadata.decoding)
    return Provenance(
        text_sha256=text.fingerprint,
        weights_sha256=_weights_sha256(request.model),
        conditions_sha256=hashlib.sha256(conditions.encode()).hexdigest(),
        model_name=request.model.resolve().name,
        license=metadata.origin.license if metadata.origin else None,
    )


def _weights_sha256(model: Path) -> str:
    read_description(model)  # which explains a folder that is no model's
    weights = model / TFLITE if is_litert(model) else current(model, WEIGHTS)
    try:
        return sha256_of(weights)
    except OSError as error:
        raise KformerError(f"Cannot read {weights}: {error.strerror}; copy it again.") from None
