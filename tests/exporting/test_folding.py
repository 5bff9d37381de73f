"""Folded weights against the unfolded model, and against the same model in NumPy."""

import numpy as np
import pytest

from kformer.config import DecodingConfig
from kformer.exporting.folding import fold
from kformer.fast.decode import FastTask
from kformer.storage.description import Metadata
from kformer.storage.model_folder import Stored, read
from tests.helpers import LATER, MARIAN, numpy, random_model, tensor
from tests.importing.checkpoints import TARGET as FAMILIES
from tests.layers.test_variants import SOURCE, TARGET, TOGETHER, VARIANTS, reference

PRE_NORM = [  # where most is folded
    {"norm": "pre", "norm_epsilon": 0.3, "bias": False, "d_k": 3, "d_v": 5},
    {"norm": "pre", "norm_kind": "rms", "norm_epsilon": 0.3, "tie": "target"},
    TOGETHER[0] | {"norm": "pre", "max_length": 16},
    {"norm": "pre", "positions": "relative", "scale_output": True},
    MARIAN | {"norm": "pre"},
    LATER | {"norm": "pre"},
    {"norm": "pre", "d_ff": 1024, "activation": "gated_gelu"},  # this width is padded
]


@pytest.mark.parametrize("variant", VARIANTS + PRE_NORM, ids=str)
def test_teacher_forcing_and_cached_steps_give_the_same_logits(variant, tokenizer):
    model = random_model(**variant)
    folded = fold(Stored(model, tokenizer, Metadata())).model
    expected = np.array(
        [reference(model, s[s > 0], t) for s, t in zip(SOURCE, TARGET, strict=True)]
    )
    np.testing.assert_allclose(
        numpy(folded({"source": SOURCE, "target": TARGET})), expected, atol=5e-4
    )
    context, cache = folded.encode(tensor(SOURCE)), folded.decoder.empty_cache(2, 0)
    for start in range(4):
        step, cache = folded.extend(tensor(TARGET[:, start : start + 1]), context, cache, start)
        np.testing.assert_allclose(numpy(step).reshape(2, -1), expected[:, start], atol=5e-4)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("no_repeat_ngram", [0, 2])
def test_an_imported_model_finds_the_same_translations(family, no_repeat_ngram, imported):
    stored = read(imported(family))
    config = stored.decoding.replace({"extra_length": 1, "no_repeat_ngram": no_repeat_ngram})
    source = tensor(np.pad(SOURCE, [(0, 0), (len(stored.tokenizer.prefix), 0)], constant_values=9))
    expected, found = (
        FastTask(*one[:2], config).translate(source) for one in (stored, fold(stored))
    )
    np.testing.assert_array_equal(numpy(found.ids)[:, 0], numpy(expected.ids)[:, 0])
    np.testing.assert_allclose(numpy(found.score)[:, 0], numpy(expected.score)[:, 0], atol=1e-3)


def test_padding_of_the_head_is_never_likely(tokenizer):
    model = random_model(vocab_size=401, norm="pre")
    inputs = {"source": SOURCE, "target": TARGET}
    logits = numpy(fold(Stored(model, tokenizer, Metadata())).model(inputs))
    np.testing.assert_allclose(logits[..., :401], numpy(model(inputs)), atol=5e-4)
    assert logits.shape[-1] == 420 and logits[..., 401:].max() < -1e8


@pytest.mark.parametrize("variant", [{"norm": "pre"}, *TOGETHER], ids=str)
def test_a_search_holds_nothing_that_would_block_the_single_threaded_executor(variant, tokenizer):
    import tensorflow as tf

    stored = Stored(
        random_model(vocab_size=len(tokenizer), **variant),
        tokenizer,
        Metadata(decoding=DecodingConfig(no_repeat_ngram=2)),
    )
    search = tf.function(FastTask(*fold(stored)[:2], stored.decoding).translate, autograph=False)
    graph = search.get_concrete_function(tf.TensorSpec((None, None), tf.int32)).graph.as_graph_def()
    used = {
        node.op
        for node in [*graph.node, *(node for f in graph.library.function for node in f.node_def)]
    }
    assert "MatMul" in used and not [
        name for name in used if name.endswith(("If", "Case", "PartitionedCall"))
    ]
