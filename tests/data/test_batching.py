import random

import numpy as np
import pytest

from kformer.config import END, START
from kformer.data.batching import BatchStream, Layout, SubwordDropout
from kformer.data.prepare import EncodedPairs
from kformer.data.synthetic import generate

_generator = random.Random(0)
PAIRS = [
    tuple(" ".join(side.split()[: _generator.randint(1, 12)]) for side in pair)
    for pair in generate(400)
]
PAIRS.append(("far too long " * 40, "x"))


@pytest.fixture(scope="module")
def encoded(tokenizer):
    return EncodedPairs(PAIRS, tokenizer)


def one_pass(stream, number=0):
    return [stream[number * stream.batches_per_epoch + n] for n in range(stream.batches_per_epoch)]


def texts(batches, tokenizer):
    rows = (
        row for inputs, labels, _ in batches for row in zip(inputs["source"], labels, strict=True)
    )
    return [
        (tokenizer.decode(source), tokenizer.decode(labels))
        for source, labels in rows
        if labels.any()
    ]


@pytest.mark.parametrize("rate", [0, 0.3])
@pytest.mark.parametrize("layout", [Layout(), Layout(fixed_shapes=True), Layout(devices=3)])
def test_each_pass_holds_each_pair_once_in_a_new_order(encoded, tokenizer, layout, rate):
    stream = BatchStream(
        encoded, 200, 0, layout, subword_dropout=SubwordDropout(tokenizer, rate) if rate else None
    )
    first, second = (texts(one_pass(stream, number), tokenizer) for number in (0, 1))
    assert sorted(first) == sorted(second) == sorted(PAIRS)
    assert first != second


def test_labels_are_the_target_shifted_by_one(encoded):
    for inputs, labels, weights in one_pass(BatchStream(encoded, 200, 0, Layout())):
        for source, target, label in zip(inputs["source"], inputs["target"], labels, strict=True):
            assert [*target[target > 0], END] == [START, *label[label > 0]]
            assert source[source > 0][-1] == END
        np.testing.assert_allclose(weights, (labels > 0) / (labels > 0).sum())


def test_batches_keep_to_their_size_and_waste_little(tokenizer):
    batches = one_pass(BatchStream(EncodedPairs(generate(3000), tokenizer), 500, 0, Layout()))
    assert all(max(inputs["source"].size, labels.size) <= 500 for inputs, labels, _ in batches)
    assert sum((labels > 0).sum() for _, labels, _ in batches) > 0.9 * sum(
        labels.size for _, labels, _ in batches
    )


def test_a_layout_changes_shapes_and_not_content(encoded, tokenizer):
    plain, fixed = (
        one_pass(BatchStream(encoded, 200, 0, layout)) for layout in (Layout(), Layout(True, 4))
    )
    assert [texts([batch], tokenizer) for batch in plain] == [
        texts([batch], tokenizer) for batch in fixed
    ]
    shapes = {(*inputs["source"].shape, *labels.shape) for inputs, labels, _ in fixed}
    assert {shape[1] for shape in shapes} <= {8, 12, 16, 24, 32, 48, 512}
    assert len(shapes) <= 7 and all(shape[0] % 4 == 0 for shape in shapes)


def test_a_batch_depends_only_on_its_number_and_the_seed(encoded, tokenizer):
    def stream(seed):
        return BatchStream(
            encoded, 200, seed, Layout(), subword_dropout=SubwordDropout(tokenizer, 0.2)
        )

    used = stream(0)
    in_order = [used[n] for n in range(250)]
    np.testing.assert_equal(stream(0)[249], in_order[249])
    np.testing.assert_equal(used[3], in_order[3])
    assert texts([stream(1)[3]], tokenizer) != texts([in_order[3]], tokenizer)


def test_accumulated_batches_share_one_mean(encoded):
    stream = BatchStream(encoded, 200, 0, Layout(), accumulate=3)
    weights = np.concatenate([stream[n][2].ravel() for n in (3, 4, 5)])
    assert weights.sum() == pytest.approx(1) and len(set(weights)) == 2


def test_sampling_splits_at_its_rate(tokenizer):
    subword_dropout, generator = SubwordDropout(tokenizer, 0.25), np.random.default_rng(0)
    two_letters = next(i for i, piece in enumerate(tokenizer.pieces) if len(piece) == 2)
    assert len(subword_dropout.split(np.full(10_000, two_letters), generator)) == pytest.approx(
        12_500, abs=150
    )
    byte = np.array(tokenizer.encode("🙂")[1:] * 50)
    np.testing.assert_array_equal(subword_dropout.split(byte, generator), byte)


@pytest.mark.parametrize("widest", [None, 450])
def test_fewer_shapes_hold_the_same_batches_with_at_most_a_third_more_padding(
    encoded, tokenizer, widest
):
    plain, few = (
        BatchStream(encoded, 600, 0, Layout(fewer, widest=widest, fewer_shapes=fewer))
        for fewer in (False, True)
    )
    assert [texts([b], tokenizer) for b in one_pass(plain)] == [
        texts([b], tokenizer) for b in one_pass(few)
    ]
    shapes = {labels.shape for _, labels, _ in one_pass(few)}
    assert shapes == few.fixed_shapes and {width for _, width in shapes} <= {
        8,
        16,
        32,
        64,
        widest or 512,
    }
    assert len(shapes) <= 5 and all(rows * width <= 800 for rows, width in shapes)
    assert all(
        ((inputs["target"] > 0) == (labels > 0)).all() for inputs, labels, _ in one_pass(few)
    )
