"""The engine of a Keras model: the functions of a `DecodingTask`, each compiled only once."""

import contextlib
import functools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import keras
import numpy as np

from kformer.backend.compiling import compile_inference, needs_fixed_shapes
from kformer.backend.devices import accelerator_memory
from kformer.config import DecodingConfig, ModelConfig, Sampling
from kformer.decoding.decode import DecodingTask
from kformer.decoding.rules import as_bans
from kformer.engine import SEARCH_SETTINGS
from kformer.engine.fidelity import check_cache
from kformer.engine.fixed_shapes import plan_fixed_groups
from kformer.engine.length_batches import plan_groups, run_in_groups
from kformer.fast.decode import FastTask
from kformer.fast.lanes import map_over_cores
from kformer.model import Transformer
from kformer.protection.search.decode import keeps_phrases, place_marks, search_with_phrases
from kformer.protection.search.parts import Step
from kformer.support.messages import KformerError
from kformer.text.tokenizer import Tokenizer

STEPS: dict[Step, Callable[..., Any]] = {
    "translate": DecodingTask.translate,
    "keeps_phrases": keeps_phrases,
    "search_with_phrases": search_with_phrases,
    "place_marks": functools.partial(place_marks, has_tags=True),
    "place_phrases": functools.partial(place_marks, has_tags=False),
    "score": DecodingTask.score,
    "attention": DecodingTask.attention,
}
"""Each step's function, which takes a `DecodingTask` and padded ids."""

_MOST_SENTENCES = 512  # in one search on a GPU


class KerasEngine:
    """Compiles each step when it is first asked for, and keeps it."""

    def __init__(self, model: Transformer, tokenizer: Tokenizer) -> None:
        self.is_cache_trusted = False  # whether a cached step is known to agree with the whole pass
        self.model = model
        self._tokenizer = tokenizer
        self._functions: dict[tuple, Callable[..., Any]] = {}
        self._hidden: keras.Variable | None = None  # bans for the tokens that are out of use

    @property
    def config(self) -> ModelConfig:
        """The model's shape."""
        return self.model.config

    @property
    def has_compiled(self) -> bool:
        """Whether any function has been compiled yet."""
        return bool(self._functions)

    @contextlib.contextmanager
    def with_vocabulary_of(self, size: int) -> Iterator[None]:
        """Run the model as if it had only its first `size` tokens.

        What is compiled meanwhile also serves afterwards, with all the tokens.
        """
        vocab = self.model.config.vocab_size
        if size == vocab:
            yield
            return
        if self._hidden is None:
            self._hidden = keras.Variable(
                "zeros", (vocab,), "float32", trainable=False, autocast=False
            )
            self._functions.clear()
        self._hidden.assign(as_bans(np.arange(vocab) < size))
        try:
            yield
        finally:
            self._hidden.assign(np.zeros(vocab, np.float32))

    def run(
        self,
        step: Step,
        *sides: Sequence[Sequence[int]],
        config: DecodingConfig,
        n: int = 1,
        sampling: Sampling | None = None,
    ) -> list[Any]:
        """Return a step's result for each sentence."""
        # The settings for text need no new compiling.
        config = DecodingConfig(**config.model_dump(include=set(SEARCH_SETTINGS)))
        is_search = step == "translate"
        if is_search and not self.is_cache_trusted:
            check_cache(self.model)
            self.is_cache_trusted = True

        weights = map(id, self.model.weights)  # LoRA and `quantize` add some
        key = (step, config, n, sampling, *weights)
        if key not in self._functions:
            self._functions[key] = self._compile(STEPS[step], len(sides), config, n, sampling)

        plan = functools.partial(
            plan_fixed_groups if needs_fixed_shapes() else plan_groups,
            beam=config.beam_size,
            room=functools.partial(self._room, config) if is_search else None,
        )
        margins = [config.extra_length] if sampling else []
        return run_in_groups(self._functions[key], sides, plan, map_over_cores, margins)

    def not_finite_error(self) -> KformerError:
        """Return the error for a search that found nothing."""
        if self.model.compute_dtype == "float16":
            advice = "it overflows float16, so use bfloat16"
        else:
            advice = "train it again with a lower learning rate"
        return KformerError(f"The model's output is NaN or infinite; {advice}.")

    def _compile(
        self,
        function: Callable[..., Any],
        arguments: int,
        config: DecodingConfig,
        n: int,
        sampling: Sampling | None,
    ) -> Callable[..., Any]:
        """Compile a function of the paper's task for XLA, and else of the fast one."""
        kind = DecodingTask if needs_fixed_shapes() else FastTask
        task = kind(self.model, self._tokenizer, config, n, sampling, self._hidden)
        variables = [] if self._hidden is None else [self._hidden]
        of_task = functools.partial(function, task)
        return compile_inference(of_task, self.model, arguments, variables)

    def loss_per_token(self, tokenizer: Tokenizer, pairs: Sequence[tuple[str, str]]) -> float:
        """Return the mean negative log-probability of the targets' tokens, END included.

        The `tokenizer` is the one whose vocabulary the model runs with, which may be smaller than
        its own.
        """
        sources = [[*tokenizer.prefix, *tokenizer.encode(source)] for source, _ in pairs]
        targets = [tokenizer.encode(target, target=True) for _, target in pairs]
        no_penalty = DecodingConfig(length_penalty=0)
        log_probs = self.run("score", sources, targets, config=no_penalty)

        positions = self.model.config.position_limit or math.inf
        most_scored = positions - (len(tokenizer.start) - 1)  # a language token is not predicted
        tokens = sum(min(len(target) + 1, most_scored) for target in targets)
        return -math.fsum(log_probs) / tokens

    def _room(self, config: DecodingConfig, width: int) -> int:
        """Return how many sentences fit in a quarter of a GPU's memory: a power of two, or 0."""
        model = self.model.config
        key_heads = model.kv_heads or model.heads
        a_position = model.decoder_layers * key_heads * sum(model.head_sizes)  # keys and values
        context = width * a_position
        cache = (width + config.extra_length) * a_position
        copied = cache + model.vocab_size  # at each step, so that there are two of each
        bytes_a_sentence = 4 * config.beam_size * (context + 2 * copied)
        sentences = min(accelerator_memory() // 4 // bytes_a_sentence, _MOST_SENTENCES)
        return 2 ** (sentences.bit_length() - 1) if sentences else 0
