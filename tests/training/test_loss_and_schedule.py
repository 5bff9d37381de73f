import keras
import numpy as np
import pytest

import kformer
from kformer.training.r_drop import RDropLoss
from kformer.training.schedule import LinearSchedule
from tests.helpers import TRAINING, numpy, random_model, tensor

pytestmark = pytest.mark.every_backend

LABELS = np.array([[4, 8, 5, 3], [6, 3, 0, 0]], "int32")
LOGITS = np.random.default_rng(0).normal(0, 3, (2, 4, 9)).astype("float32")


def token_losses(labels, logits, smoothing):
    """Of the real tokens."""
    logits, vocab = logits.astype("float64"), logits.shape[-1]
    log_probs = logits - np.logaddexp.reduce(logits, axis=-1, keepdims=True)
    wanted = (1 - smoothing) * np.eye(vocab)[labels] + smoothing / vocab
    return -(wanted * log_probs).sum(-1)[labels != 0]


def test_schedule_is_the_papers_and_counts_from_one():
    schedule = kformer.WarmupSchedule(d_model=512, warmup_steps=4000)
    for step in (1, 2, 100, 3999, 4000, 4001, 100_000):
        assert float(schedule(step - 1)) == pytest.approx(
            512**-0.5 * min(step**-0.5, step * 4000**-1.5), rel=1e-5
        )


def test_schedule_with_a_peak():
    schedule = kformer.WarmupSchedule(64, 100, peak=0.01)
    assert [float(schedule(step - 1)) for step in (50, 100, 400)] == pytest.approx(
        [0.005, 0.01, 0.005], rel=1e-5
    )


@pytest.mark.parametrize(("warmup", "last", "top"), [(10, 49, 10), (100, 9, 5)])
def test_the_linear_schedule_joins_its_three_corners(warmup, last, top):
    schedule, steps = LinearSchedule(0.01, warmup, last), np.arange(1, 60)
    expected = np.interp(steps, [0, top, last + 1], [0, 0.01, 0])
    np.testing.assert_allclose([float(schedule(step - 1)) for step in steps], expected, atol=1e-8)


@pytest.mark.parametrize("smoothing", [0.0, 0.1])
@pytest.mark.parametrize("weights", [None, LABELS != 0, (LABELS != 0) / 6, np.ones(2)])
def test_loss_is_the_mean_over_real_tokens(smoothing, weights):
    loss = kformer.SmoothedCrossEntropy(smoothing)(LABELS, tensor(LOGITS), weights)
    assert float(loss) == pytest.approx(token_losses(LABELS, LOGITS, smoothing).mean(), rel=1e-5)


def test_loss_survives_large_logits():
    loss = kformer.SmoothedCrossEntropy(0.1)(LABELS, tensor(LOGITS * 1000))
    assert float(loss) == pytest.approx(token_losses(LABELS, LOGITS * 1000, 0.1).mean(), rel=1e-5)


def test_written_out_gradient_equals_finite_differences():
    """The logits are the only weights, so one step of descent at rate 1 shows their gradient."""
    model = keras.Sequential([keras.Input((4,), dtype="int32"), keras.layers.Embedding(8, 9)])
    model.set_weights([LOGITS.reshape(8, 9)])
    model.compile(keras.optimizers.SGD(1.0), kformer.SmoothedCrossEntropy(0.1))
    model.train_on_batch(np.arange(8).reshape(2, 4), LABELS)

    nudges = 1e-5 * np.eye(LOGITS.size).reshape(-1, *LOGITS.shape)
    up, down = (
        np.array([token_losses(LABELS, LOGITS + s * n, 0.1).mean() for n in nudges])
        for s in (1, -1)
    )
    np.testing.assert_allclose(
        LOGITS.ravel() - model.get_weights()[0].ravel(), (up - down) / 2e-5, atol=1e-5
    )


def test_r_drop_adds_the_gradient_of_the_divergence_from_the_other_copy():
    labels, steps = LABELS[[0, 0]], []
    for loss in (RDropLoss(0.1, 2.0), kformer.SmoothedCrossEntropy(0.1)):
        model = keras.Sequential([keras.Input((4,), dtype="int32"), keras.layers.Embedding(8, 9)])
        model.set_weights([LOGITS.reshape(8, 9)])
        model.compile(keras.optimizers.SGD(1.0), loss)
        steps.append(
            (
                float(model.train_on_batch(np.arange(8).reshape(2, 4), labels)),
                model.get_weights()[0].ravel(),
            )
        )

    def log_softmax(x):
        return x - np.logaddexp.reduce(x, axis=-1, keepdims=True)

    q, nudges = (
        log_softmax(LOGITS.astype("float64"))[::-1],
        1e-5 * np.eye(LOGITS.size).reshape(-1, *LOGITS.shape),
    )
    up, down = (
        (np.exp(q) * (q - log_softmax(LOGITS + s * nudges))).sum(-1).mean((1, 2)) for s in (1, -1)
    )
    np.testing.assert_allclose(steps[1][1] - steps[0][1], 2.0 * (up - down) / 2e-5, atol=1e-5)
    assert steps[0][0] == pytest.approx(steps[1][0])


def test_evaluate_on_batches_gives_the_mean_over_tokens(tokenizer):
    model = random_model(vocab_size=len(tokenizer))
    model.compile(loss=kformer.SmoothedCrossEntropy(0.1))
    batches = kformer.batches(TRAINING[:9], tokenizer, batch_tokens=1000)
    ((inputs, labels, _),) = batches
    expected = token_losses(np.asarray(labels), numpy(model(inputs)), 0.1).mean()
    assert model.evaluate(batches, verbose=0) == pytest.approx(expected, rel=1e-4)


def test_each_epoch_of_fit_has_every_pair_in_a_new_order(tokenizer):
    batches = kformer.batches(TRAINING[:60], tokenizer, batch_tokens=200)
    epochs = []
    for _ in range(2):
        rows = [
            row for inputs, _, _ in batches for row in np.asarray(inputs["source"]) if row.any()
        ]
        epochs.append([tokenizer.decode(row) for row in rows])
        getattr(batches, "on_epoch_end", lambda: None)()
    assert sorted(epochs[0]) == sorted(epochs[1]) == sorted(source for source, _ in TRAINING[:60])
    assert epochs[0] != epochs[1]


@pytest.mark.parametrize(
    "make", [lambda: kformer.WarmupSchedule(512, 0), lambda: kformer.SmoothedCrossEntropy(1.5)]
)
def test_bad_arguments_are_refused(make):
    with pytest.raises(kformer.KformerError, match="must be at least"):
        make()
