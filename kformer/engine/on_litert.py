"""The engine of a LiteRT export: the signatures of a `.tflite` file, with an interpreter a core."""

import contextlib
import functools
import importlib.util
import os
import sys
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

import numpy as np

from kformer.backend.startup import quiet
from kformer.config import DecodingConfig, ModelConfig, Sampling
from kformer.engine import SEARCH_SETTINGS
from kformer.engine.length_batches import Group, plan_groups, run_in_groups
from kformer.protection.search.parts import Step
from kformer.support.cores import usable_cores
from kformer.support.messages import KformerError


class Signature(NamedTuple):
    """The names of what a function of the file takes and gives."""

    ids: tuple[str, ...]  # each is int32, [batch, length]
    settings: tuple[str, ...]  # each is a scalar
    outputs: tuple[str, ...]


_WITH_MARKS = ("source", "mark_kind", "mark_start", "mark_end", "mark_cost")
_FOUND = ("ids", "score", "at_limit", "unknown")
_PLACES = ("begin", "end", "order")

SIGNATURES: dict[Step, Signature] = {
    "translate": Signature(("source",), ("n_best", "beam_margin"), _FOUND),
    "keeps_phrases": Signature((*_WITH_MARKS, "target"), (), ("is_kept",)),
    "search_with_phrases": Signature(_WITH_MARKS, ("n_best",), _FOUND),
    "place_marks": Signature((*_WITH_MARKS, "target"), (), _PLACES),
    "place_phrases": Signature((*_WITH_MARKS, "target"), (), _PLACES),
    "score": Signature(("source", "target"), (), ("score",)),
}

BUILT_IN = tuple(name for name in SEARCH_SETTINGS if name not in SIGNATURES["translate"].settings)
"""The settings that a file was traced with, which no call can change."""

_MOST_INTERPRETERS = 8  # each holds its own copy of the weights, arranged for the processor

# LiteRT copies the search's whole cache at every step, so its groups are small enough to stay in
# the processor's own cache.
_GROUP_TOKENS = 256


def check_installed() -> None:
    """Name the package that runs a `.tflite` file, if it is not installed."""
    if not importlib.util.find_spec("ai_edge_litert"):
        raise KformerError(
            "A LiteRT export needs the `litert` extra; run `pip install ai-edge-litert`."
        )


class LiteRTEngine:
    """Runs a file that was traced with these `decoding` settings. Threads may share it."""

    def __init__(self, path: Path, config: ModelConfig, decoding: DecodingConfig) -> None:
        check_installed()
        self.config = config
        self._path = path
        self._decoding = decoding
        self._cores = min(usable_cores(), _MOST_INTERPRETERS)
        # By process, since a forked one inherits no threads.
        self._workers_of = functools.cache(lambda process: ThreadPoolExecutor(self._cores))
        self._without_worker = threading.Lock()
        self._content = path.read_bytes()
        # LiteRT announces XNNPACK on standard error, once in a process.
        is_first = "ai_edge_litert.interpreter" not in sys.modules
        with quiet() if is_first else contextlib.nullcontext():
            self._idle = [self._new_interpreter()]

    @property
    def model(self) -> NoReturn:
        """Raises an error, since there is no Keras model."""
        raise self._refusal("holds no Keras model")

    def run(
        self,
        step: Step,
        *sides: Sequence[Sequence[int]],
        config: DecodingConfig,
        n: int = 1,
        sampling: Sampling | None = None,
    ) -> list[Any]:
        """Return a step's result for each sentence."""
        self._check_possible(step, config, sampling)
        settings = {
            "n_best": np.array(n, np.int32),
            "beam_margin": np.array(config.beam_margin or np.inf, np.float32),
        }
        call = functools.partial(self._call, step, settings)
        plan = functools.partial(plan_groups, beam=config.beam_size, most_tokens=_GROUP_TOKENS)
        return run_in_groups(call, sides, plan, self._map_groups)

    def not_finite_error(self) -> KformerError:
        """Return the error for a search that found nothing."""
        return KformerError(
            f"The output of {self._path} is NaN or infinite; use the model's own folder."
        )

    def _check_possible(
        self, step: Step, config: DecodingConfig, sampling: Sampling | None
    ) -> None:
        if sampling:
            raise self._refusal("cannot sample")
        if step == "attention":
            raise self._refusal("cannot show its attention")
        for name in BUILT_IN:
            built_in = getattr(self._decoding, name)
            asked = getattr(config, name)
            if asked != built_in:
                raise KformerError(
                    f"{self._path.parent} is a LiteRT export whose search has {name} = {built_in} "
                    f"built in, and this needs {asked}; change that in the config.json of the "
                    "model's folder, and export it again."
                )

    def _refusal(self, problem: str) -> KformerError:
        return KformerError(
            f"{self._path.parent} is a LiteRT export, which {problem}; use the model folder that "
            "it was exported from."
        )

    def _map_groups(self, run: Callable[[Group], Any], groups: list[Group]) -> list[Any]:
        """Run groups on the workers, which all callers share.

        A caller queues only one group for each worker at a time. So in a server, a short request
        does not wait for the whole of a long one.
        """
        workers = self._workers_of(os.getpid())

        def on_a_worker(group: Group) -> Any:
            return workers.submit(run, group).result()

        # Waking a worker would add a tenth to a lone sentence. One caller at a time may do without.
        if len(groups) == 1 and self._without_worker.acquire(blocking=False):
            try:
                return [run(groups[0])]
            finally:
                self._without_worker.release()
        with ThreadPoolExecutor(self._cores) as feeders:
            return list(feeders.map(on_a_worker, groups))

    def _call(self, step: Step, settings: dict[str, np.ndarray], *ids: np.ndarray) -> Any:
        """Run a signature on an idle interpreter, and return its only output or a tuple of all."""
        signature = SIGNATURES[step]
        inputs = dict(zip(signature.ids, ids, strict=True))
        inputs |= {name: settings[name] for name in signature.settings}
        try:
            runners = self._idle.pop()
        except IndexError:
            runners = self._new_interpreter()
        outputs = runners[step](**inputs)
        self._idle.append(runners)
        results = tuple(outputs[name] for name in signature.outputs)
        return results if len(results) > 1 else results[0]

    def _new_interpreter(self) -> dict[Step, Any]:
        """Return the functions that run each signature on a new interpreter."""
        from ai_edge_litert.interpreter import Interpreter

        interpreter = Interpreter(model_content=self._content)
        interpreter.allocate_tensors()
        return {step: interpreter.get_signature_runner(step) for step in SIGNATURES}
