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


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("version", help="a numbered folder that `kformer export` wrote")
parser.add_argument("sources", type=Path)
parser.add_argument("references", type=Path)
arguments = parser.parse_args()

saved = tf.saved_model.load(arguments.version)
answer = saved.signatures["serving_default"](text=tf.constant(read_lines(arguments.sources)))
translations = [translation.decode() for translation in answer["translation"].numpy()]
for metric in (BLEU(), CHRF()):
    print(metric.corpus_score(translations, [read_lines(arguments.references)]), metric.get_signature())
