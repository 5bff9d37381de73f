"""A student: a model that starts from some of its parent's blocks."""

import keras

from kformer.config import ModelConfig
from kformer.model import Transformer
from kformer.support.messages import KformerError, say

DEPTHS = ("encoder_layers", "decoder_layers")
"""The settings in which a student is smaller than its parent."""


def is_student(config: ModelConfig, parent: ModelConfig) -> bool:
    """Return whether a model has fewer blocks than its parent."""
    return any(getattr(config, depth) < getattr(parent, depth) for depth in DEPTHS)


def check_not_deeper(config: ModelConfig, parent: ModelConfig) -> None:
    """Refuse more blocks than the parent has."""
    for depth in DEPTHS:
        if getattr(config, depth) > getattr(parent, depth):
            raise KformerError(
                f"A model given with --from can lose blocks but not gain any, and model.{depth} "
                f"was {getattr(parent, depth)} and is now {getattr(config, depth)}; lower that "
                "setting, or leave it out."
            )


def kept_weights(parent: Transformer, config: ModelConfig) -> list[keras.Variable]:
    """Return the parent's weights in their order, without those of the blocks that a student drops.

    A stack keeps evenly spaced blocks, from its first on: of six, the first and the fourth.
    """
    dropped: set[int] = set()
    stacks = {"encoder": parent.encoder, "decoder": parent.decoder}
    for name, stack in stacks.items():
        blocks = stack.blocks
        count = getattr(config, f"{name}_layers")
        if count == len(blocks):
            continue
        places = [place * len(blocks) // count for place in range(count)]
        numbers = ", ".join(str(place + 1) for place in places)
        say(f"of the parent's {len(blocks)} {name} blocks, the student keeps {numbers}")
        of_all = {id(weight) for block in blocks for weight in block.weights}
        of_kept = {id(weight) for place in places for weight in blocks[place].weights}
        dropped |= of_all - of_kept  # with `share_layers`, that is none
    return [weight for weight in parent.weights if id(weight) not in dropped]
