"""Tiny checkpoints of each family, with random weights, stored and named as by transformers."""

import io
import json

import numpy as np
import safetensors.numpy
import sentencepiece

from tests.helpers import TRAINING

D_MODEL, D_FF, BLOCKS = 16, 24, {"encoder": 3, "decoder": 2}
NAMES = ["classic", "tc-big", "t5", "flan-t5", "tc-bible", "m2m", "nllb"]
NLLB_CODES = ["ace_Arab", "deu_Latn", "eng_Latn", "kor_Hang", "swh_Latn", "zho_Hans", "zho_Hant"]
TARGET = {"tc-bible": None, "classic": None, "tc-big": "pt", "t5": "de", "flan-t5": "fr"}


def write(name, folder, **changes):
    """`classic` and `tc-big` are OPUS-MT's two configurations. Here the latter has two targets."""
    folder.mkdir(parents=True)
    if name in ("m2m", "nllb"):
        config, shapes = _m2m(folder, name == "nllb")
    else:
        config, shapes = (
            _t5(folder, name == "flan-t5")
            if "t5" in name
            else _marian(folder, name == "tc-big", name == "tc-bible")
        )
    (folder / "config.json").write_text(json.dumps(config | changes))
    (folder / "README.md").write_text("---\nlicense: cc-by-4.0\n---\nRandom weights.\n")
    generator = np.random.default_rng(0)
    tensors = {
        key: generator.normal("norm.weight" in key, 0.4, shape).astype("float32")
        for key, shape in shapes.items()
    }
    if name == "tc-bible":  # transformers would write half a character, which kformer never does
        ids = json.loads((folder / "vocab.json").read_text())
        tensors["final_logits_bias"][0, [ids[f"<0x{byte:X}>"] for byte in range(128, 256)]] -= 9
    safetensors.numpy.save_file(tensors, folder / "model.safetensors", {"format": "pt"})
    return folder


def save_with_transformers(name, folder, out):
    """Load a checkpoint of T5 or NLLB in transformers; save its model and tokenizer to `out`."""
    import transformers

    options = {"mask_token": None, "extra_special_tokens": NLLB_CODES} if name == "nllb" else {}
    transformers.AutoTokenizer.from_pretrained(folder, **options).save_pretrained(out)
    transformers.AutoModelForSeq2SeqLM.from_pretrained(folder).save_pretrained(out)


def languages(name):
    """The arguments of its import."""
    return {"to": TARGET[name]} if name in TARGET else {"languages": "en,de"}


def edit_tensors(folder, edit):
    tensors = safetensors.numpy.load_file(folder / "model.safetensors")
    edit(tensors)
    safetensors.numpy.save_file(tensors, folder / "model.safetensors", {"format": "pt"})


def edit_json(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def _splitter(path, texts, **ids):
    """A unigram model as in both families: SentencePiece's normalisation, no byte fallback."""
    options = {
        "vocab_size": 150,
        "hard_vocab_limit": False,
        "character_coverage": 1.0,
        "minloglevel": 2,
    } | ids
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(texts), model_writer=(proto := io.BytesIO()), **options
    )
    path.write_bytes(proto.getvalue())
    processor = sentencepiece.SentencePieceProcessor(str(path))
    return processor.id_to_piece(list(range(3, len(processor))))


def _marian(folder, big, has_bytes):
    """As in real ones, a character is only in the vocabulary (€), and one only in splitters (–)."""
    sides = [[pair[side] for pair in TRAINING[:500]] + ["( 1. – 2, )"] for side in (0, 1)]
    pieces = {
        piece
        for name, texts in zip(("source", "target"), sides, strict=True)
        for piece in _splitter(
            folder / f"{name}.spm", texts, byte_fallback=has_bytes, vocab_size=150 + 256 * has_bytes
        )
    }
    pieces = sorted(pieces - {"–"} | {"€"})
    pieces = (
        [*sorted([*pieces, "</s>", "<unk>", ">>por<<", ">>pob<<"], reverse=True)]
        if big
        else ["</s>", "<unk>", *pieces]
    )
    ids = {piece: i for i, piece in enumerate([*pieces, "<pad>"])}
    (folder / "vocab.json").write_text(json.dumps(ids))
    (folder / "tokenizer_config.json").write_text('{"source_lang": "en", "target_lang": "de"}')
    config = {
        "model_type": "marian",
        "d_model": D_MODEL,
        "vocab_size": len(ids),
        "scale_embedding": True,
    }
    config |= {"activation_function": "relu" if big else "swish", "max_position_embeddings": 512}
    config |= {
        "pad_token_id": ids["<pad>"],
        "decoder_start_token_id": ids["<pad>"],
        "eos_token_id": ids["</s>"],
    }
    if big:
        (folder / "generation_config.json").write_text('{"num_beams": 3}')
    shapes = {"model.shared.weight": (len(ids), D_MODEL), "final_logits_bias": (1, len(ids))}
    return _with_blocks(config, shapes, 4 if big else 2)


def _m2m(folder, is_nllb):
    """NLLB's ids are its splitter's plus one. M2M-100's are in a file, but not its languages'."""
    texts = [text for pair in TRAINING[:500] for text in pair] + ["( 1. – 2, )"]
    pieces = _splitter(folder / "sentencepiece.bpe.model", texts, model_type="bpe")
    if is_nllb:
        (folder / "special_tokens_map.json").write_text(
            json.dumps({"additional_special_tokens": NLLB_CODES})
        )
    else:
        pieces = sorted({*pieces, "€"} - {"–"})
        (folder / "vocab.json").write_text(
            json.dumps({x: i for i, x in enumerate(["<s>", "<pad>", "</s>", "<unk>", *pieces])})
        )
    (folder / "tokenizer_config.json").write_text(
        json.dumps({"tokenizer_class": "NllbTokenizer" if is_nllb else "M2M100Tokenizer"})
    )
    config = {
        "model_type": "m2m_100",
        "d_model": D_MODEL,
        "vocab_size": 4 + len(pieces) + 108,
        "scale_embedding": True,
    }
    config |= {"activation_function": "relu", "decoder_start_token_id": 2}
    shapes = {
        f"model.{stack}.layer_norm.{kind}": (D_MODEL,)
        for stack in BLOCKS
        for kind in ("weight", "bias")
    }
    return _with_blocks(
        config, shapes | {"model.shared.weight": (config["vocab_size"], D_MODEL)}, 2
    )


def _with_blocks(config, shapes, heads):
    for stack, blocks in BLOCKS.items():
        config |= {
            f"{stack}_layers": blocks,
            f"{stack}_ffn_dim": D_FF,
            f"{stack}_attention_heads": heads,
        }
        layers = {"fc1": (D_FF, D_MODEL), "fc2": (D_MODEL, D_FF), "final_layer_norm": (D_MODEL,)}
        for attention in ["self_attn", "encoder_attn"][: 1 + (stack == "decoder")]:
            layers |= {
                f"{attention}.{part}_proj": (D_MODEL, D_MODEL) for part in ("q", "k", "v", "out")
            }
            layers[f"{attention}_layer_norm"] = (D_MODEL,)
        for i in range(blocks):
            for layer, shape in layers.items():
                shapes |= {
                    f"model.{stack}.layers.{i}.{layer}.weight": shape,
                    f"model.{stack}.layers.{i}.{layer}.bias": shape[:1],
                }
    return config, shapes


def _t5(folder, flan):
    tasks = {
        f"translation_en_to_{code}": {"prefix": f"translate English to {name}: ", "num_beams": 2}
        for code, name in (("de", "German"), ("fr", "French"))
    }
    texts = [text for pair in TRAINING[:500] for text in pair] + [
        task["prefix"] + "( 1. 2, )" for task in tasks.values()
    ]
    vocab = (
        3
        + len(_splitter(folder / "spiece.model", texts, pad_id=0, eos_id=1, unk_id=2, bos_id=-1))
        + 5
    )
    heads, d_kv = (3, 4) if flan else (2, 8)
    config = {
        "model_type": "t5",
        "d_model": D_MODEL,
        "d_ff": D_FF,
        "d_kv": d_kv,
        "num_heads": heads,
    }
    config |= {
        "vocab_size": vocab,
        "num_layers": BLOCKS["encoder"],
        "num_decoder_layers": BLOCKS["decoder"],
    }
    config |= {"decoder_start_token_id": 0, "task_specific_params": tasks}
    config |= {"feed_forward_proj": "gated-gelu", "tie_word_embeddings": False} if flan else {}
    shapes = dict.fromkeys(["shared", "lm_head"][: 1 + flan], (vocab, D_MODEL))
    attention = dict.fromkeys("qkv", (heads * d_kv, D_MODEL)) | {"o": (D_MODEL, heads * d_kv)}
    dense = dict.fromkeys(["wi_0", "wi_1"] if flan else ["wi"], (D_FF, D_MODEL)) | {
        "wo": (D_MODEL, D_FF)
    }
    for stack, blocks in BLOCKS.items():
        kinds = ["SelfAttention", "EncDecAttention"][: 1 + (stack == "decoder")]
        shapes[f"{stack}.final_layer_norm"] = (D_MODEL,)
        shapes[f"{stack}.block.0.layer.0.SelfAttention.relative_attention_bias"] = (32, heads)
        for i in range(blocks):
            for n, (kind, parts) in enumerate(
                [*((kind, attention) for kind in kinds), ("DenseReluDense", dense)]
            ):
                shapes |= {
                    f"{stack}.block.{i}.layer.{n}.{kind}.{part}": shape
                    for part, shape in parts.items()
                }
                shapes[f"{stack}.block.{i}.layer.{n}.layer_norm"] = (D_MODEL,)
    return config, {f"{name}.weight": shape for name, shape in shapes.items()}
