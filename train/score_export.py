"""Score an exported SavedModel as a server sees it.

This process imports neither kformer nor keras-nlp.
"""

import argparse
import gzip
from pathlib import Path

import tensorflow as tf
import tensorflow_text  # noqa: F401  (registers the tokenizer's operations)
from sacrebleu.metrics import BLEU, CHRF

REQUEST_SIZE = 100  # sentences
TRANSFORMERS_BATCH = 8


def read_lines(path: Path) -> list[str]:
    """Return the lines of a UTF-8 file, which may be gzipped."""
    content = path.read_bytes()
    if path.suffix == ".gz":
        content = gzip.decompress(content)
    return content.decode().removesuffix("\n").split("\n")


def through_export(version: str, sources: list[str]) -> list[str]:
    """Return the translations by the SavedModel in the folder `version`."""
    saved = tf.saved_model.load(version)
    translations = []
    for start in range(0, len(sources), REQUEST_SIZE):
        request = tf.constant(sources[start : start + REQUEST_SIZE])
        answer = saved.signatures["serving_default"](text=request)
        translations += [text.decode() for text in answer["translation"].numpy()]
    return translations


def through_transformers(name: str, sources: list[str]) -> list[str]:
    """Return a T5 checkpoint's translations, with the settings it lists for English to German."""
    from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

    model = AutoModelForSeq2SeqLM.from_pretrained(name)
    tokenizer = AutoTokenizer.from_pretrained(name)
    settings = dict(model.config.task_specific_params["translation_en_to_de"])
    prefix = settings.pop("prefix")
    translations = []
    for start in range(0, len(sources), TRANSFORMERS_BATCH):
        texts = [prefix + source for source in sources[start : start + TRANSFORMERS_BATCH]]
        batch = tokenizer(texts, padding=True, return_tensors="pt")
        ids = model.generate(**batch, **settings)
        translations += tokenizer.batch_decode(ids, skip_special_tokens=True)
    return translations


def show(translations: list[str], references: list[str], title: str = "") -> None:
    """Print BLEU and chrF, each with its signature."""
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

sources = read_lines(arguments.sources)
references = read_lines(arguments.references)
translations = through_export(arguments.version, sources)
show(translations, references)
if arguments.transformers:
    sample = slice(None, None, 30)
    show(translations[sample], references[sample], "The sample: ")
    theirs = through_transformers(arguments.transformers, sources[sample])
    show(theirs, references[sample], "The sample in transformers: ")
