"""Running a `DecodingTask` from Python: compiled once, and in groups that suit the device."""

import contextlib
import functools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import keras
import numpy as np

from kformer.backend.compiling import compile_inference, needs_fixed_shapes
from kformer.backend.devices import accelerator_memory
from kformer.backend.top_k import as_bans
from kformer.config import DecodingConfig, Sampling
from kformer.decoding.decode import DecodingTask
from kformer.decoding.fidelity import check_cache
from kformer.decoding.length_batches import run_in_groups
from kformer.model import Transformer
from kformer.text.tokenizer import Tokenizer

_OF_SEARCH = {
    "beam_size",
    "length_penalty",
    "extra_length",
    "no_repeat_ngram",
    "lookahead",
    "beam_margin",
}
_MOST_SENTENCES = 512


class CompiledTasks:
    """Compiles each function of a `DecodingTask` when it is first asked for, and keeps it."""

    def __init__(self, model: Transformer, tokenizer: Tokenizer) -> None:
        self._model, self._tokenizer = model, tokenizer
        self._functions: dict[tuple, Callable[..., Any]] = {}
        self._hidden: keras.Variable | None = None
        self.is_cache_trusted = False  # whether a cached step is known to agree with the whole pass

    @property
    def has_compiled(self) -> bool:
        return bool(self._functions)

    @contextlib.contextmanager
    def with_vocabulary_of(self, size: int) -> Iterator[None]:
        """Run the model as if it had only its first `size` tokens. What is compiled then also serves afterwards."""
        vocab = self._model.config.vocab_size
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
        function: Callable[..., Any],
        *sides: Sequence[Sequence[int]],
        config: DecodingConfig,
        n: int = 1,
        sampling: Sampling | None = None,
    ) -> list[Any]:
        """Each sentence's row of `function(task, *sides)`. With `sampling`, the last side is the draws."""
        config = DecodingConfig(
            **config.model_dump(include=_OF_SEARCH)
        )  # the settings for text need no new code
        key = (
            function,
            config,
            n,
            sampling,
            *map(id, self._model.weights),
        )  # LoRA and `quantize` add weights
        if function is DecodingTask.translate and not self.is_cache_trusted:
            check_cache(self._model)
            self.is_cache_trusted = True
        if key not in self._functions:
            task = DecodingTask(
                self._model,
                self._tokenizer,
                config,
                needs_fixed_shapes(),
                n,
                sampling,
                self._hidden,
            )
            variables = [] if self._hidden is None else [self._hidden]
            of_task = functools.partial(function, task)
            self._functions[key] = compile_inference(of_task, self._model, len(sides), variables)
        margins, is_plain = (
            [config.extra_length] if sampling else [],
            function is DecodingTask.translate,
        )
        room = functools.partial(self._room, config) if is_plain else None
        return run_in_groups(
            self._functions[key], *sides, margins=margins, beam=config.beam_size, room=room
        )

    def loss_per_token(self, tokenizer: Tokenizer, pairs: Sequence[tuple[str, str]]) -> float:
        """Return the mean negative log-probability of the targets' tokens, END included.

        The `tokenizer` is the one whose vocabulary the model runs with, which may be smaller than its own.
        """
        sources = [[*tokenizer.prefix, *tokenizer.encode(source)] for source, _ in pairs]
        targets = [tokenizer.encode(target, target=True) for _, target in pairs]
        log_probs = self.run(
            DecodingTask.score, sources, targets, config=DecodingConfig(length_penalty=0)
        )

        positions = self._model.config.position_limit or math.inf
        most_scored = positions - (
            len(tokenizer.start) - 1
        )  # a language token is given, not predicted
        tokens = sum(min(len(target) + 1, most_scored) for target in targets)
        return -math.fsum(log_probs) / tokens

    def _room(self, config: DecodingConfig, width: int) -> int:
        """How many sentences a quarter of a GPU's memory can search, as a power of two. With no GPU, 0."""
        shape = self._model.config
        cache = (
            (width + config.extra_length)
            * shape.decoder_layers
            * shape.heads
            * sum(shape.head_sizes)
        )
        each = (
            config.beam_size * (cache + shape.vocab_size) * 2 * 4
        )  # a step copies both, in 4 bytes a number
        return 1 << min(accelerator_memory() // 4 // each, _MOST_SENTENCES).bit_length() >> 1
