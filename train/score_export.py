"""Score an exported SavedModel as a server sees it: this process imports neither kformer nor keras-nlp."""

import argparse
import gzip
from pathlib import Path

import tensorflow as tf
import tensorflow_text  # noqa: F401  (registers the tokenizer's operations)
from sacrebleu.metrics import BLEU, CHRF


def read_lines(path: Path) -> list[str]:
    content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    return content.decode().removesuffix("\n").split("\n")


def through_export(version: str, sources: list[str]) -> list[str]:
    saved = tf.saved_model.load(version)
    requests = (tf.constant(sources[start : start + 100]) for start in range(0, len(sources), 100))
    answers = (
        saved.signatures["serving_default"](text=rows)["translation"].numpy() for rows in requests
    )
    return [text.decode() for answer in answers for text in answer]


def through_transformers(name: str, sources: list[str]) -> list[str]:
    """With the settings that a T5 checkpoint lists for English to German."""
    from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

    model, tokenizer = (
        AutoModelForSeq2SeqLM.from_pretrained(name),
        AutoTokenizer.from_pretrained(name),
    )
    settings, texts = dict(model.config.task_specific_params["translation_en_to_de"]), []
    prefix = settings.pop("prefix")
    for start in range(0, len(sources), 8):
        batch = tokenizer(
            [prefix + source for source in sources[start : start + 8]],
            padding=True,
            return_tensors="pt",
        )
        texts += tokenizer.batch_decode(
            model.generate(**batch, **settings), skip_special_tokens=True
        )
    return texts


def show(translations: list[str], references: list[str], title: str = "") -> None:
    for metric in (BLEU(), CHRF()):
        print(f"{title}{metric.corpus_score(translations, [references])}", metric.get_signature())


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("version", help="a numbered folder that `kformer export` wrote")
parser.add_argument("sources", type=Path)
parser.add_argument("references", type=Path)
parser.add_argument(
    "--transformers", metavar="T5", help="also score this checkpoint on every 30th sentence"
)
arguments = parser.parse_args()

sources, references = read_lines(arguments.sources), read_lines(arguments.references)
show(translations := through_export(arguments.version, sources), references)
if arguments.transformers:
    show(translations[::30], references[::30], "The sample: ")
    show(
        through_transformers(arguments.transformers, sources[::30]),
        references[::30],
        "The sample in transformers: ",
    )
