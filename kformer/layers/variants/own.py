"""A user's own parts: the classes that a config names, as they are registered with Keras."""

import keras
from keras import ops

from kformer.backend import Tensor
from kformer.config import END, ModelConfig
from kformer.layers.attention import MultiHeadAttention
from kformer.layers.feed_forward import FeedForward
from kformer.layers.positions import PositionalEncoding
from kformer.layers.residual import LayerNorm
from kformer.support.messages import KformerError

_BASES: dict[str, type] = {
    "attention": MultiHeadAttention,
    "feed_forward": FeedForward,
    "norm_kind": LayerNorm,
    "positions": PositionalEncoding,
}


def own_classes(config: ModelConfig) -> dict[str, type]:
    """Return the user's class for each setting that names one. No module is imported for it."""
    return {setting: _registered(setting, name) for setting, name in config.own_parts.items()}


def _registered(setting: str, name: str) -> type:
    kind = keras.saving.get_registered_object(name)
    if kind is None:
        raise KformerError(
            f"model.{setting} is {name!r}, but no class is registered with Keras under that name; "
            "import the module that defines it, or name that module to the command, as in "
            "--module mine.py."
        )
    base = _BASES[setting]
    if not (isinstance(kind, type) and issubclass(kind, base)):
        raise KformerError(
            f"model.{setting} is {name!r}, which must be a subclass of "
            f"kformer.layers.{base.__name__}."
        )
    _refuse_idle_methods(kind, name)
    return kind


def _refuse_idle_methods(kind: type, name: str) -> None:
    """Refuse a class whose change nothing would call, as it would only be the paper's part."""

    def overrides(base: type, *methods: str) -> bool:
        return any(getattr(kind, each, None) is not getattr(base, each, None) for each in methods)

    if issubclass(kind, PositionalEncoding):
        if overrides(PositionalEncoding, "call") and not overrides(PositionalEncoding, "rows"):
            raise KformerError(f"Nothing would run `call` of {name!r}; override `rows` instead.")
    elif issubclass(kind, MultiHeadAttention):
        may_call_them = overrides(MultiHeadAttention, "attend", "call", "attend_causally")
        if overrides(MultiHeadAttention, "scores", "weigh") and not may_call_them:
            raise KformerError(
                f"Nothing would run `scores` or `weigh` of {name!r}; make it a subclass of "
                "kformer.layers.ScoredAttention."
            )


def build_own_parts(model: keras.Model) -> None:
    """Run a model that has a user's parts once, so that all its weights exist.

    A Keras layer inside such a part makes its weights only when it is first called.
    """
    if model.config.own_parts:
        model(example_input())


def example_input() -> dict[str, Tensor]:
    """Return a tiny batch that any model takes."""
    ids = ops.full((2, 3), END, "int32")
    return {"source": ids, "target": ids}
