"""Score German translations of Multi30k, read from standard input, as papers do and as sacreBLEU does."""

import argparse
import gzip
import sys
from pathlib import Path

from sacrebleu.metrics import BLEU, CHRF
from sacremoses import MosesPunctNormalizer, MosesTokenizer

_NORMALIZER, _TOKENIZER = MosesPunctNormalizer("de"), MosesTokenizer("de")


def as_published(text: str) -> str:
    """The form of the corpus's `lc.norm.tok` files."""
    return _TOKENIZER.tokenize(_NORMALIZER.normalize(text.lower()), escape=True, return_str=True)


def _lines(content: bytes) -> list[str]:
    return [line.decode() for line in content.splitlines()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", help="val or test_2016_flickr")
    parser.add_argument("--data", type=Path, default=Path("data/multi30k"))
    arguments = parser.parse_args()

    try:
        raw = _lines(gzip.decompress((arguments.data / f"{arguments.part}.de.gz").read_bytes()))
        tokenised = _lines((arguments.data / f"{arguments.part}.lc.norm.tok.de").read_bytes())
    except OSError as error:
        sys.exit(f"error: {error}; `python train/multi30k.py --fetch-only` gets the references.")
    translations = _lines(sys.stdin.buffer.read())
    if len(translations) != len(raw):
        sys.exit(
            f"error: {len(translations)} translations for {len(raw)} references; give one line for each."
        )

    for title, metric, ours, references in (
        (
            "lowercased, tokenised BLEU",
            BLEU(tokenize="none", force=True),
            map(as_published, translations),
            tokenised,
        ),
        ("cased BLEU", BLEU(), translations, raw),
        ("cased chrF", CHRF(), translations, raw),
    ):
        print(
            f"{title:<27}{metric.corpus_score(list(ours), [references]).score:.2f}  {metric.get_signature()}"
        )


if __name__ == "__main__":
    main()
