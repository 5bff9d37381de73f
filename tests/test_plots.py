import csv

import numpy as np
import pytest

import kformer
from tests.helpers import HELD_OUT
from tests.layers.test_formulas import positions


def cells(axes):
    return np.asarray(axes.collections[0].get_array())


def test_attention_has_a_panel_for_each_head_and_readable_pieces(translator):
    found = translator.attention(HELD_OUT[0][0] + " $x$")
    figure = kformer.plots.attention(found)
    np.testing.assert_allclose([cells(axes) for axes in figure.axes], found.weights[-1])
    labels = "".join(label.get_text() for label in figure.axes[0].get_xticklabels())
    assert labels.startswith(HELD_OUT[0][0].replace(" ", "")) and figure._repr_png_().startswith(
        b"\x89PNG"
    )
    with pytest.raises(kformer.KformerError, match="no block 5"):
        kformer.plots.attention(found, block=5)


def test_positions_masks_and_schedule_show_the_formulas():
    np.testing.assert_allclose(
        kformer.plots.positions(9, 16).axes[0].images[0].get_array(), positions(9, 16), atol=1e-5
    )
    encoder, decoder, cross = (
        (cells(axes) > 0).tolist() for axes in kformer.plots.masks("a b", "c", 1).axes
    )
    assert (encoder, decoder, cross) == ([[1, 1, 0]] * 3, [[1, 0], [1, 1]], [[1, 1, 0]] * 2)
    steps, rates = (
        kformer.plots.schedule(kformer.WarmupSchedule(64, 100), steps=1000)
        .axes[0]
        .lines[0]
        .get_data()
    )
    np.testing.assert_allclose(rates, np.minimum(steps**-0.5, steps / 1000) / 8, rtol=1e-5)


def test_curves_show_the_log(trained, tmp_path):
    rows = list(csv.DictReader((trained / "log.csv").read_text().splitlines()))
    steps, scores = kformer.plots.curves(trained).axes[2].lines[0].get_data()
    assert list(steps) == [200, 400] and scores[-1] == float(rows[-1]["val_bleu"])
    with pytest.raises(kformer.KformerError, match=r"no log\.csv"):
        kformer.plots.curves(tmp_path)
