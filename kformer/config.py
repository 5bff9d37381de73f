"""Every setting, frozen and validated. A default is written here and nowhere else."""

import difflib
import os
import reprlib
from collections.abc import Mapping
from typing import Any, Literal, TypeVar, get_args

import pydantic
from pydantic import (
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    field_validator,
    model_validator,
)

from kformer.support.messages import KformerError

PAD, UNKNOWN, START, END = 0, 1, 2, 3
"""The ids that every vocabulary reserves."""

IMPOSSIBLE = -1e9
"""Stands for the logarithm of zero in a search, and stays finite in sums."""

DRAWS = 2**20
"""Sampling draws a whole number below this for each token."""

MAX_TOKENS = 1024
"""The longest sequence that a model is given outside training. Memory grows with its square."""

SHORTEST_PART = 8
"""A source of this many tokens is never cut, however short the training sentences were."""

BUILT_IN_PARTS = {
    "attention": ("scaled_dot", "dot", "additive"),
    "feed_forward": ("dense",),
    "norm_kind": ("layer", "rms"),
    "positions": ("sinusoidal", "sines_first", "fairseq", "learned", "relative", "rotary", "none"),
}
"""The settings of a model that also take the name of a user's class, with their other values."""


Task = Literal["translation", "plain"]
"""What a model does. A plain task maps any strings to strings, and gets no rule for text."""

Metric = Literal["bleu", "chrf", "exact", "cer", "perplexity"]
"""What validation may go by."""

METRIC_NAMES = {
    "bleu": "BLEU",
    "chrf": "chrF",
    "exact": "exact",
    "cer": "CER",
    "perplexity": "perplexity",
}
"""How each metric is written for a person."""


class _Section(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


_S = TypeVar("_S", bound=_Section)


class ModelConfig(_Section):
    """The shape of a Transformer. The defaults are the paper's base model."""

    vocab_size: int = Field(default=37000, gt=END + 1)
    d_model: PositiveInt = 512
    d_ff: PositiveInt = 2048
    heads: PositiveInt = 8
    d_k: PositiveInt | None = None
    d_v: PositiveInt | None = None
    encoder_layers: PositiveInt = 6
    decoder_layers: PositiveInt = 6
    dropout: float = Field(default=0.1, ge=0, lt=1)
    norm: Literal["post", "pre", "branch"] = "post"
    positions: str = "sinusoidal"
    max_length: int = Field(default=256, gt=SHORTEST_PART)
    attention: str = "scaled_dot"
    window: PositiveInt | None = None
    tie: Literal["all", "target", "inputs", "none"] = "all"
    # Parts that came after the paper.
    feed_forward: str = "dense"
    kv_heads: PositiveInt | None = None
    attention_dropout: float = Field(default=0.0, ge=0, lt=1)
    share_layers: bool = False
    # Where other families of Transformers, such as Marian, T5 and M2M-100, depart from the paper.
    norm_kind: str = "layer"
    norm_epsilon: PositiveFloat = 1e-6
    activation: Literal["relu", "swish", "gelu", "gated_gelu", "swiglu"] = "relu"
    relative_buckets: int = Field(default=32, ge=4, le=MAX_TOKENS)
    relative_distance: int = Field(default=128, ge=4, le=4 * MAX_TOKENS)
    scale_embeddings: bool = True
    scale_output: bool = False
    bias: bool = True
    output_bias: bool = False

    @property
    def position_limit(self) -> int | None:
        """The longest sequence, END included. Sinusoids have no end."""
        return self.max_length if self.positions == "learned" else None

    @property
    def head_sizes(self) -> tuple[int, int]:
        """`d_k` and `d_v`, each `d_model / heads` unless set."""
        usual = self.d_model // self.heads
        return self.d_k or usual, self.d_v or usual

    @property
    def inner_width(self) -> int:
        """The outputs of the feed-forward network's first layer. A gate takes as many again."""
        return 2 * self.d_ff if self.is_gated else self.d_ff

    @property
    def is_gated(self) -> bool:
        """Whether the activation multiplies one half of its inputs by a function of the other."""
        return self.activation in ("gated_gelu", "swiglu")

    @property
    def adds_positions(self) -> bool:
        """Whether a vector for each position is added to the embeddings."""
        return self.positions not in ("relative", "rotary", "none")

    @property
    def own_parts(self) -> dict[str, str]:
        """The settings that name a user's class, such as `{"attention": "mine>Cosine"}`."""
        names = {setting: getattr(self, setting) for setting in BUILT_IN_PARTS}
        return {setting: name for setting, name in names.items() if ">" in name}

    @field_validator(*BUILT_IN_PARTS)
    @classmethod
    def _part_is_known(cls, name: str, info: pydantic.ValidationInfo) -> str:
        built_in = BUILT_IN_PARTS[str(info.field_name)]
        if name not in built_in and ">" not in name:
            raise ValueError(
                f"{reprlib.repr(name)} is not {', '.join(built_in)} or the registered name of a "
                "class, such as 'mine>Name'"
            )
        return name

    @field_validator("norm", mode="before")
    @classmethod
    def _norm_is_a_place(cls, value: Any) -> Any:
        if isinstance(value, str) and ">" in value:
            raise ValueError("this says where the norm stands; name a class in model.norm_kind")
        return value

    @model_validator(mode="after")
    def _attention_fits(self) -> "ModelConfig":
        if "attention" in self.own_parts and self.window:
            raise ValueError(
                "model.window has its own attention layer; leave out either it or model.attention"
            )
        if self.kv_heads and self.heads % self.kv_heads:
            raise ValueError(
                f"heads ({self.heads}) is not a multiple of kv_heads ({self.kv_heads}); "
                "change one of them"
            )
        return self

    @model_validator(mode="after")
    def _relative_positions_fit(self) -> "ModelConfig":
        has_plain_attention = self.attention in ("scaled_dot", "dot") and not self.window
        if self.positions == "relative" and not has_plain_attention:
            raise ValueError(
                "model.positions = relative needs model.attention = scaled_dot or dot, and no "
                "window"
            )
        if self.relative_distance <= self.relative_buckets // 2:
            raise ValueError(
                "model.relative_distance must be more than half of model.relative_buckets"
            )
        return self

    @model_validator(mode="after")
    def _heads_divide_d_model(self) -> "ModelConfig":
        if self.d_model % self.heads and not (self.d_k and self.d_v):
            raise ValueError(
                f"d_model ({self.d_model}) is not a multiple of heads ({self.heads}); "
                "change one of them, or set d_k and d_v"
            )
        return self


class DataConfig(_Section):
    """Which pairs are trained on, and how they become tokens."""

    task: Task = "translation"
    vocabulary: Literal["subwords", "characters"] = "subwords"
    max_bytes: PositiveInt = 1024
    max_ratio: float | None = Field(default=5.0, ge=1)
    held_out: PositiveInt = 1000
    held_out_share: float = Field(default=0.05, gt=0, le=0.5)
    vocabulary_sample: PositiveInt = 200_000
    subword_sampling: float = Field(default=0.0, ge=0, le=0.5)


class TrainingConfig(_Section):
    """How the model is trained. A step is one update of the weights."""

    steps: PositiveInt | None = None
    minutes: PositiveFloat | None = None
    seed: int = Field(default=0, ge=0, lt=2**31)
    embeddings: str | None = None
    freeze_embedding: bool = False
    freeze_encoder: bool = False
    batch_tokens: PositiveInt = 1536
    accumulate: PositiveInt = 1
    optimizer: Literal["adam", "scaled_adam", "damped_adam", "adafactor", "muon"] = "adam"
    schedule: Literal["inverse_sqrt", "linear"] = "inverse_sqrt"
    warmup_steps: PositiveInt = 4000
    learning_rate: PositiveFloat | None = None
    weight_decay: float = Field(default=0.0, ge=0, le=1)
    label_smoothing: float = Field(default=0.1, ge=0, lt=1)
    r_drop: float = Field(default=0.0, ge=0)
    clip_norm: PositiveFloat | None = None
    precision: Literal["float32", "mixed_bfloat16", "mixed_float16"] = "float32"
    xla: Literal["auto", "true", "false"] = "auto"
    devices: Literal["auto", "all"] | PositiveInt = "auto"
    valid_steps: PositiveInt = 500
    metric: Metric = "bleu"
    patience: NonNegativeInt = 0
    checkpoint_minutes: PositiveFloat = 1.0
    checkpoint_steps: PositiveInt | None = None
    keep_checkpoints: int = Field(default=3, ge=2)
    average: PositiveInt = 5
    parent_share: float = Field(default=0.3, ge=0, lt=1)
    real_share: float | None = Field(default=None, gt=0, lt=1)
    replay_share: float = Field(default=0.0, ge=0, lt=1)
    tensorboard: bool = False

    @field_validator("xla", mode="before")
    @classmethod
    def _accept_booleans(cls, value: Any) -> Any:
        return str(value).lower() if isinstance(value, bool | str) else value


class DecodingConfig(_Section):
    """How translations are searched for. The first three are the paper's (section 6.1)."""

    beam_size: int = Field(default=4, ge=1, le=1024)
    length_penalty: float = Field(default=0.6, ge=0, le=5)
    extra_length: int = Field(default=50, ge=0, le=MAX_TOKENS)
    no_repeat_ngram: int = Field(default=0, ge=0, le=16)
    split_sentences: bool = True
    max_source_length: int | None = Field(default=None, ge=SHORTEST_PART, le=MAX_TOKENS)
    lookahead: int = Field(default=3, ge=0, le=10**6)
    beam_margin: float | None = Field(default=1.25, gt=0, le=1000)
    protect: bool = True
    recase: bool = True
    keep_lines: bool = True

    def replace(self, changes: Mapping[str, Any]) -> "DecodingConfig":
        """Return a copy with some values changed."""
        return Settings(decoding=self).replace({"decoding": changes}).decoding


class Sampling(_Section):
    """How a translation is drawn at random, in place of the search for the best."""

    top_k: PositiveInt = 10
    temperature: float = Field(default=1.0, ge=1e-3, le=1e3)


class Settings(_Section):
    """All that decides a training run, apart from its data."""

    model: ModelConfig = ModelConfig()
    data: DataConfig = DataConfig()
    training: TrainingConfig = TrainingConfig()
    decoding: DecodingConfig = DecodingConfig()

    def flat(self) -> dict[str, Any]:
        """Return each value under its dotted name, such as `model.d_model`."""
        return flatten(self.model_dump())

    def replace(self, changes: Mapping[str, Any]) -> "Settings":
        """Return a copy with some values changed. They may be nested, or have dotted names."""
        sections = self.model_dump()
        known = list(self.flat())
        for name, value in flatten(changes).items():
            if name not in known:
                raise KformerError(f"There is no setting {name}; {_suggestion(name, known)}.")
            section, key = name.split(".")
            field = type(getattr(self, section)).model_fields[key]
            may_be_unset = type(None) in get_args(field.annotation)
            if may_be_unset and value == "none":  # TOML has no null
                value = None
            sections[section][key] = os.fspath(value) if isinstance(value, os.PathLike) else value
        return checked(Settings, **sections)


def checked(kind: type[_S], **values: Any) -> _S:
    """Return settings of this kind, or raise a `KformerError` that names the bad value."""
    try:
        return kind.model_validate(values)
    except pydantic.ValidationError as error:
        raise KformerError(f"Bad setting {describe(error)}.") from None


def flatten(nested: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Turn `{"model": {"heads": 4}}` into `{"model.heads": 4}`."""
    flat: dict[str, Any] = {}
    for key, value in nested.items():
        if isinstance(value, Mapping):
            flat |= flatten(value, f"{prefix}{key}.")
        else:
            flat[f"{prefix}{key}"] = value
    return flat


def describe(error: pydantic.ValidationError) -> str:
    """Return the first of pydantic's complaints, on one line."""
    problem = error.errors()[0]
    name = ".".join(str(step) for step in problem["loc"])
    if problem["type"] == "value_error":
        return f"{name}: {problem['ctx']['error']}"
    message = problem["msg"][0].lower() + problem["msg"][1:]
    return f"{name} = {reprlib.repr(problem['input'])}: {message}"


def _suggestion(name: str, known: list[str]) -> str:
    """Return advice for a name that is no setting: the likeliest that was meant, or else all."""
    key = name.rpartition(".")[2]
    close = [other for other in known if other.endswith(f".{key}")]
    close += difflib.get_close_matches(name, known)
    return f"did you mean {close[0]}" if close else f"the settings are {', '.join(known)}"
