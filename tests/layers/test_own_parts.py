"""A user's own classes train, resume, decode and export as the built-in parts do."""

import random

import keras
import numpy as np
import pytest
from keras import ops

import kformer
from kformer.backend.compiling import needs_fixed_shapes
from kformer.config import DecodingConfig
from kformer.decoding.decode import DecodingTask
from kformer.fast.decode import FastTask
from tests.helpers import (
    HELD_OUT,
    ROOT,
    SHAPE,
    TINY,
    TRAINING,
    cli,
    numpy,
    random_model,
    serve,
    tensor,
    weights_of,
)
from tests.own_parts import ALL_FOUR, register

SOURCE = np.array([[5, 6, 7, 8, 3], [9, 10, 3, 0, 0]], "int32")
INPUTS = {"source": SOURCE, "target": np.array([[2, 11, 12], [2, 14, 15]], "int32")}
OWN = TINY | {f"model.{setting}": name for setting, name in ALL_FOUR.items()}
TOLD = []


@register
class Telling(kformer.layers.MultiHeadAttention):
    def __init__(self, config, **options):
        super().__init__(config, **options)

    def attend(self, queries, seen, visible):
        positions = [numpy(seen.query_positions).tolist(), numpy(seen.key_positions).tolist()]
        TOLD.append((self.role, self.is_self_attention, *positions))
        return super().attend(queries, seen, visible)


@register
class Taxed(kformer.layers.FeedForward):
    def call(self, x, training=False):
        if training:
            self.add_loss(ops.convert_to_tensor(100.0))
        return super().call(x)


@register
class Counting(kformer.layers.LayerNorm):
    def build(self, _=None):
        super().build()
        self.count = self.add_weight((), "zeros", trainable=False, name="count")

    def call(self, x, training=False):
        if training:
            self.count.assign_add(1.0)
        return super().call(x)


@register
class Smearing(kformer.layers.FeedForward):
    def call(self, x):
        return super().call(ops.cumsum(x, axis=1))


@register
class Unheard(kformer.layers.MultiHeadAttention):
    def scores(self, queries, seen):
        return 0


@register
class Uncalled(kformer.layers.PositionalEncoding):
    def call(self, x):
        return x


@pytest.mark.every_backend
def test_attention_is_told_its_role_and_its_positions():
    model = random_model(attention="own>Telling", decoder_layers=1)
    TOLD.clear()
    context = model.encode(tensor(SOURCE[:1, :3]))
    _, cache = model.extend(tensor([[2, 8]]), context, model.decoder.empty_cache(1, 1), 0)
    model.extend(tensor([[9]]), context, cache, 2)
    assert TOLD == [
        ("encoder", True, [0, 1, 2], [0, 1, 2]),
        ("decoder", True, [0, 1], [-1, 0, 1]),
        ("cross", False, [0, 1], [0, 1, 2]),
        ("decoder", True, [2], [-1, 0, 1, 2]),
        ("cross", False, [2], [0, 1, 2]),
    ]


@pytest.mark.every_backend
@pytest.mark.parametrize(
    "parts",
    [
        ALL_FOUR,
        {"attention": "own>Diagonal", "positions": "rotary", "kv_heads": 1},
        {"attention": "own>Latent"},
        {"attention": "own>Averaging"},
    ],
    ids=["all four", "with settings", "a smaller cache", "a cache that does not grow"],
)
def test_both_searches_score_as_the_whole_pass_does(parts, tokenizer):
    model = random_model(vocab_size=len(tokenizer), decoder_layers=1, **parts)
    config = DecodingConfig(beam_size=2, extra_length=2)
    for kind in [DecodingTask] if needs_fixed_shapes() else [DecodingTask, FastTask]:
        task = kind(model, tokenizer, config)
        found = task.translate(tensor(SOURCE))
        targets = [[*ids[ids > 0], 3] for ids in numpy(found.ids)[:, 0]]
        targets = keras.utils.pad_sequences(targets, padding="post")
        scores = task.score(tensor(SOURCE), tensor(targets))
        np.testing.assert_allclose(numpy(found.score)[:, 0], numpy(scores), atol=1e-3)


@pytest.mark.every_backend
def test_own_parts_are_saved_whole(tokenizer, tmp_path):
    model = random_model(vocab_size=len(tokenizer), decoder_layers=1, **ALL_FOUR)
    kformer.save(model, tokenizer, tmp_path / "folder")
    model.save(tmp_path / "model.keras")
    for loaded in (
        kformer.load(tmp_path / "folder").model,
        keras.saving.load_model(tmp_path / "model.keras"),
    ):
        np.testing.assert_allclose(numpy(loaded(INPUTS)), numpy(model(INPUTS)), atol=1e-5)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model.feed_forward": "own>Missing"}, "no class is registered.*--module"),
        ({"model.feed_forward": "own>Tanh"}, "subclass of kformer.layers.FeedForward"),
        ({"model.attention": "own>Unheard"}, "subclass of kformer.layers.ScoredAttention"),
        ({"model.positions": "own>Uncalled"}, "override `rows`"),
        ({"model.positions": "alibi"}, "is not sinusoidal.*rotary"),
        ({"model.norm": "own>Tanh"}, "model.norm_kind"),
        ({"model.kv_heads": 3}, "not a multiple of kv_heads"),
        ({"model.feed_forward": "own>Smearing"}, "decode wrongly.*training did not begin"),
    ],
)
def test_a_wrong_part_is_refused_before_training(settings, message, tmp_path):
    with pytest.raises(kformer.KformerError, match=message):
        kformer.train(TRAINING[:30], out=tmp_path, steps=1, settings=TINY | settings)


def test_ctranslate2_refuses_each_own_part_by_name(tokenizer, tmp_path):
    model = random_model(vocab_size=len(tokenizer), decoder_layers=1, **ALL_FOUR)
    kformer.save(model, tokenizer, tmp_path / "model")
    with pytest.raises(kformer.KformerError) as refusal:
        kformer.export(tmp_path / "model", tmp_path / "out", format="ctranslate2")
    assert all(name in str(refusal.value) for name in ALL_FOUR.values())


@pytest.mark.slow
@pytest.mark.parametrize("part", [{"feed_forward": "own>Taxed"}, {"norm_kind": "own>Counting"}])
def test_the_step_in_lanes_keeps_a_parts_losses_and_assignments(part, tokenizer):
    from kformer.training.in_lanes import TransformerInLanes

    model = TransformerInLanes(kformer.ModelConfig(vocab_size=len(tokenizer), **SHAPE, **part))
    model.lanes = 2
    model.compile("adam", kformer.SmoothedCrossEntropy())
    loss = model.train_on_batch(*next(iter(kformer.batches(TRAINING[:8], tokenizer, 1000))))
    if "feed_forward" in part:
        assert loss > 200
    else:
        assert {float(numpy(w)) for w in model.weights if w.name == "count"} == {1.0}


@pytest.mark.every_backend
@(pytest.mark.slow if keras.backend.backend() == "tensorflow" else pytest.mark.release)
def test_own_parts_train_resume_translate_and_export(tmp_path):
    """The export keeps a placeholder too. On jax and torch, it is written by another process."""
    settings = OWN | {"training.schedule": "inverse_sqrt", "training.clip_norm": 1.0}
    settings |= {"decoding.protect": keras.backend.backend() == "tensorflow"}
    run = {"valid": HELD_OUT[:2], "settings": settings}
    state = random.getstate()
    kformer.train(TRAINING[:100], out=tmp_path / "whole", steps=4, **run)
    assert random.getstate() == state
    kformer.train(TRAINING[:100], out=tmp_path / "cut", steps=2, **run)
    translator = kformer.train(TRAINING[:100], out=tmp_path / "cut", steps=4, resume=True, **run)
    last = "checkpoints/step-4"
    np.testing.assert_allclose(
        weights_of(tmp_path / "cut" / last), weights_of(tmp_path / "whole" / last), atol=1e-5
    )

    version = kformer.export(tmp_path / "cut", tmp_path / "serving")
    assert (version / "saved_model.pb").exists()
    if keras.backend.backend() == "tensorflow":
        texts = [HELD_OUT[0][0], "the baker sells %s <b>apples</b>"]
        translations = [result.translation for result in translator.search(texts)]
        assert serve(version, texts)["translation"] == translations
        assert all(span in translations[1] for span in ("%s", "<b>", "</b>"))


@pytest.mark.slow
def test_a_command_runs_only_the_module_that_it_is_given(tokenizer, tmp_path):
    model = random_model(vocab_size=len(tokenizer), decoder_layers=1, **ALL_FOUR)
    kformer.save(model, tokenizer, tmp_path, extra_length=2, protect=False)
    (tmp_path / "own.py").write_text("raise SystemExit('a model folder ran code')")
    _, error = cli("translate", ".", stdin=b"the baker\n", status=1, cwd=tmp_path)
    assert "own>" in error and "--module" in error and "Traceback" not in error

    module = ROOT / "tests/own_parts.py"
    printed, _ = cli("translate", tmp_path, "--module", module, stdin=b"the baker\n")
    assert printed == kformer.load(tmp_path).translate("the baker") + "\n"
