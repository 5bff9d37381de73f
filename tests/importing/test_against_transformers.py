"""Imported models against transformers.

Only `make test-release` downloads t5-small and flan-t5-small.
"""

import shutil

import numpy as np
import pytest

import kformer
from kformer.config import END, START, UNKNOWN
from kformer.layers.variants.relative import distance_buckets
from kformer.text.tokenizer import pad
from tests.conftest import made_once
from tests.helpers import HELD_OUT, SERVING_PYTHON, numpy, weights_of
from tests.importing import checkpoints
from tests.serving.servers import through_cpp

pytestmark = pytest.mark.slow

PUBLISHED = ["google-t5/t5-small", "google/flan-t5-small"]
NEWS = [
    (
        "The council will vote on the new bridge in March.",
        "Der Rat wird im März über die neue Brücke abstimmen.",
    ),
    ("Prices rose by 3.5 percent.", "Die Preise stiegen um 3,5 Prozent."),
]
STRANGE = [
    "5 € or €€ – m² …",
    "a <b>{0}</b> \\ ^~ œ",
    "你好，世界 🙂",
    "ﬁne Ａ  x\u00a0y",
    "Ärger ẞ",
    "€",
]


@pytest.fixture
def both(request, imported, tmp_path_factory):
    """Our translator, their model and tokenizer, and their id for each of ours."""
    import transformers

    if (name := request.param) in PUBLISHED:
        folder = made_once(
            tmp_path_factory,
            name.split("/")[1],
            lambda out: kformer.import_model(name, out, to="de"),
        )
    else:
        folder = imported(name)
        name = folder.parent / "checkpoint"
    model, report = transformers.AutoModelForSeq2SeqLM.from_pretrained(
        name, output_loading_info=True
    )
    assert not report["missing_keys"]
    codes = {"m2m": ("en", "de"), "nllb": ("eng_Latn", "deu_Latn")}.get(request.param, ())
    options = dict(zip(("src_lang", "tgt_lang"), codes, strict=False))
    if (
        request.param == "nllb"
    ):  # with no tokenizer.json, transformers must be told what follows the vocabulary
        options |= {"mask_token": None, "extra_special_tokens": checkpoints.NLLB_CODES}
    translator, tokenizer = (
        kformer.load(folder),
        transformers.AutoTokenizer.from_pretrained(name, **options),
    )
    ids = np.array(tokenizer.convert_tokens_to_ids(translator.tokenizer.pieces))
    ids[START] = model.config.decoder_start_token_id
    return translator, model.eval(), tokenizer, ids


def tiny_and_published(on_every_backend=()):
    """Parametrise `both` with every model. Those that are named run on jax and torch too."""
    models = []
    for name in checkpoints.NAMES + PUBLISHED:
        marks = []
        if name in PUBLISHED:
            marks.append(pytest.mark.release)
        if name in on_every_backend:
            marks.append(pytest.mark.every_backend)
        models.append(pytest.param(name, marks=marks))
    return pytest.mark.parametrize("both", models, indirect=True)


def prefix_of(model):
    if model.config.model_type == "marian":
        return ">>por<< " * (model.config.activation_function == "relu")
    if model.config.model_type == "m2m_100":
        return ""
    is_tiny_flan = model.config.d_kv == 4
    return f"translate English to {'French' if is_tiny_flan else 'German'}: "


@tiny_and_published(
    on_every_backend=["tc-big", "flan-t5", "nllb", *PUBLISHED]
)  # a tiny one of each family
def test_logits_and_greedy_output_are_equal(both):
    import torch

    translator, model, tokenizer, theirs_of = both
    pairs = NEWS if model.config.d_model > checkpoints.D_MODEL else HELD_OUT[:3]
    long_pair = [
        " ".join([text] * 14) for text in pairs[0]
    ]  # past the last bucket of relative positions
    sources, targets = zip(*pairs, long_pair, strict=True)
    batch = tokenizer(
        [prefix_of(model) + s for s in sources],
        text_target=targets,
        padding=True,
        return_tensors="pt",
    )
    with torch.no_grad():
        expected = model(**batch).logits.numpy()[:, :, theirs_of]
    inputs, labels = in_one_batch(translator.tokenizer, sources, targets)
    np.testing.assert_array_equal(theirs_of[inputs["source"]], batch["input_ids"])
    np.testing.assert_allclose(
        numpy(translator.model(inputs))[labels != 0], expected[labels != 0], atol=1e-3, rtol=0
    )

    allowed = theirs_of[
        np.setdiff1d(np.arange(len(theirs_of)), translator.tokenizer.unprintable_ids)
    ]
    banned = np.setdiff1d(np.arange(model.config.vocab_size), allowed).tolist()
    given = theirs_of[list(translator.tokenizer.start)].tolist()
    space, end = theirs_of[[translator.tokenizer.space_id, END]].tolist()
    for (source, _), found in zip(
        pairs, translator.search([s for s, _ in pairs], beam_size=1, extra_length=9), strict=True
    ):
        limit = len(translator.tokenizer.encode(source)) + 9
        generated = model.generate(
            **tokenizer(prefix_of(model) + source, return_tensors="pt"),
            **{
                "num_beams": 1,
                "min_new_tokens": 1,
                "max_new_tokens": limit + 1,
                "forced_eos_token_id": end,
            },
            **{
                "suppress_tokens": banned,
                "sequence_bias": [[[space, space], -1e9]],
                "decoder_start_token_id": given[0],
                "decoder_input_ids": torch.tensor([given]),
            },
        )
        assert theirs_of[list(found.ids)].tolist() == generated[0, len(given) :].tolist()


def in_one_batch(tokenizer, sources, targets):
    encoded = (
        [[*tokenizer.prefix, *tokenizer.encode(s)] for s in sources],
        [[*tokenizer.start[1:], *ids] for ids in tokenizer.encode_all(list(targets), target=True)],
    )
    source, labels = (pad(side, len(side), max(map(len, side)) + 1) for side in encoded)
    return {"source": source, "target": np.insert(labels[:, :-1], 0, START, axis=1)}, labels


@tiny_and_published()
def test_token_ids_are_equal_in_python_and_in_the_graph(both):
    import tensorflow as tf

    from kformer.exporting.graph_tokens import graph_tokenizer

    translator, _, tokenizer, theirs_of = both
    texts = [text for pair in NEWS + HELD_OUT[:20] for text in pair] + STRANGE
    for target in (False, True):
        expected = [
            ids[len(translator.tokenizer.start) - 1 : -1]
            for ids in tokenizer(**{"text_target" if target else "text": texts})["input_ids"]
        ]
        ours = translator.tokenizer.encode_all(texts, target=target)
        assert [theirs_of[ids].tolist() for ids in ours] == expected
        assert (UNKNOWN in ours[-4]) != bool(translator.tokenizer.byte_ids)
        assert (
            graph_tokenizer(translator.tokenizer).encode(tf.constant(texts), target).to_list()
            == ours
        )


@pytest.mark.release
@pytest.mark.parametrize("both", PUBLISHED[:1], indirect=True)
def test_the_graph_nearly_always_breaks_ties_between_splits_as_python_does(both):
    import tensorflow as tf

    from kformer.exporting.graph_tokens import graph_tokenizer

    tokenizer = both[0].tokenizer
    texts = [
        f"{source} x{c * n}X" for source, _ in HELD_OUT[:20] for c in "0123456789" for n in (3, 5)
    ]
    pairs = zip(
        graph_tokenizer(tokenizer).encode(tf.constant(texts)).to_list(),
        tokenizer.encode_all(texts),
        strict=True,
    )
    assert np.mean([a == b for a, b in pairs]) > 0.97


@pytest.mark.parametrize("both", ["classic"], indirect=True)
def test_marians_scores_leave_padding_out_of_the_softmax(both):
    translator, model, tokenizer, _ = both
    batch = tokenizer(HELD_OUT[0][0], text_target=HELD_OUT[0][1], return_tensors="pt")
    labels, log_probs = batch["labels"][0], model(**batch).logits[0, :, :-1].log_softmax(1).detach()
    (score,) = translator.score(*zip(HELD_OUT[0], strict=True), length_penalty=0)
    assert score == pytest.approx(float(log_probs[range(len(labels)), labels].sum()), abs=1e-3)


@pytest.mark.parametrize(("buckets", "farthest"), [(32, 128), (64, 256), (8, 20)])
@pytest.mark.parametrize("causal", [False, True])
def test_every_distance_is_in_t5s_bucket(buckets, farthest, causal):
    import torch
    from transformers.models.t5.modeling_t5 import T5Attention

    expected = T5Attention._relative_position_bucket(
        torch.arange(-farthest, farthest + 1), not causal, buckets, farthest
    )
    np.testing.assert_array_equal(distance_buckets(buckets, farthest, causal), expected)


@pytest.mark.parametrize("name", checkpoints.NAMES)
def test_pytorch_files_and_what_transformers_saves_give_the_same_model(imported, tmp_path, name):
    import torch
    import transformers

    folder = shutil.copytree(imported(name).parent / "checkpoint", tmp_path / "checkpoint")
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(imported(name).parent / "checkpoint")
    (folder / "model.safetensors").unlink()
    for zipped in (False, True, None):
        if zipped is None:
            model.generation_config = transformers.GenerationConfig()
            model.save_pretrained(folder, max_shard_size="20KB")
            (folder / "pytorch_model.bin").unlink(missing_ok=True)
        else:
            torch.save(
                model.state_dict(),
                folder / "pytorch_model.bin",
                _use_new_zipfile_serialization=zipped,
            )
        again = kformer.import_model(folder, tmp_path / "model", **checkpoints.languages(name))
        assert again.model.config == kformer.load(imported(name)).model.config
        np.testing.assert_array_equal(weights_of(tmp_path / "model"), weights_of(imported(name)))


@pytest.mark.release
@pytest.mark.parametrize("both", ["google-t5/t5-small"], indirect=True)
def test_the_export_runs_in_tensorflow_2_20s_cpp_loader(both, tmp_path):
    if not SERVING_PYTHON.exists():
        pytest.skip("`make test-release` installs TensorFlow 2.20")
    translator, texts = both[0], [" ".join(source for source, _ in NEWS), "", *STRANGE]
    kformer.save(translator.model, translator.tokenizer, tmp_path / "model", extra_length=12)
    sources, targets = zip(*HELD_OUT[:3], strict=True)
    requests = {"serving_default": {"text": texts}, "score": {"source": sources, "target": targets}}
    encoded = [
        (name, {key: [t.encode() for t in row] for key, row in request.items()})
        for name, request in requests.items()
    ]
    version, (answer, scored) = through_cpp(
        kformer.export(tmp_path / "model", tmp_path / "out"), encoded, SERVING_PYTHON
    )
    saved = kformer.load(tmp_path / "model")
    assert version.startswith("2.20.") and answer["translation"] == saved.translate(texts)
    assert scored["score"] == pytest.approx(saved.score(sources, targets), abs=1e-3)
