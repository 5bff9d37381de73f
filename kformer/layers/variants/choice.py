"""Which of the paper's `Parts` a config replaces, and with what."""

import functools
from typing import Any

from kformer.config import ModelConfig
from kformer.layers.attention import MultiHeadAttention
from kformer.layers.residual import LayerNorm
from kformer.layers.variants import positions
from kformer.layers.variants.attention_dropout import DroppingAttention
from kformer.layers.variants.grouped import GroupedAttention
from kformer.layers.variants.local import CausalLocalAttention, LocalAttention
from kformer.layers.variants.norms import BranchNormResidual, PreNormResidual, RMSNorm
from kformer.layers.variants.own import own_classes
from kformer.layers.variants.relative import RelativePositions
from kformer.layers.variants.rotary import RotaryAttention
from kformer.layers.variants.scoring import ScoredAttention
from kformer.layers.variants.sharing import shared_blocks

_POSITIONS = {
    "learned": positions.LearnedPositions,
    "sines_first": positions.SinesFirst,
    "fairseq": positions.FairseqPositions,
    "relative": positions.NoPositions,
    "rotary": positions.NoPositions,
    "none": positions.NoPositions,
}
_RESIDUALS = {"pre": PreNormResidual, "branch": BranchNormResidual}
_NORMS = {"layer": LayerNorm, "rms": RMSNorm}
_WINDOWS = {"encoder": LocalAttention, "decoder": CausalLocalAttention}


def replacements(config: ModelConfig) -> dict[str, Any]:
    """Return the parts in which a config differs from the paper, by their names in `Parts`."""
    own = own_classes(config)
    norm = own.get("norm_kind") or _NORMS[config.norm_kind]
    chosen = {
        "positions": own.get("positions") or _POSITIONS.get(config.positions),
        "encoder_attention": _attention(config, "encoder", own.get("attention")),
        "decoder_attention": _attention(config, "decoder", own.get("attention")),
        "cross_attention": _attention(config, "cross", own.get("attention")),
        "feed_forward": own.get("feed_forward"),
        "residual": _RESIDUALS.get(config.norm),
        "norm": norm,
        "blocks": shared_blocks if config.share_layers else None,
        "last_norm": norm if config.norm == "pre" else None,
        "relative_positions": RelativePositions if config.positions == "relative" else None,
    }
    return {name: part for name, part in chosen.items() if part}


def _attention(config: ModelConfig, role: str, own: type | None) -> type:
    """Return the class that has all the changes which a config makes to attention in a role."""
    classes: list[type] = [own or MultiHeadAttention]
    if config.window and role != "cross":
        classes.append(_WINDOWS[role])
    if config.positions == "rotary" and role != "cross":
        classes.append(RotaryAttention)
    if config.kv_heads:
        classes.append(GroupedAttention)
    if config.attention_dropout:
        classes.append(DroppingAttention)
    if config.attention in ("dot", "additive") or config.positions == "relative":
        classes.append(ScoredAttention)
    return combined(*classes)


def combined(*classes: type) -> type:
    """Return a class that inherits from all of these. In each, `super()` then leads to the next."""
    return _subclass_of(classes)


@functools.cache
def _subclass_of(classes: tuple[type, ...]) -> type:
    def is_inherited(kind: type) -> bool:
        return any(other is not kind and issubclass(other, kind) for other in classes)

    bases = tuple(kind for kind in classes if not is_inherited(kind))
    if len(bases) == 1:
        return bases[0]
    name = "".join(base.__name__.removesuffix("Attention") for base in bases)
    return type(f"{name}Attention", bases, {"__module__": bases[0].__module__})
