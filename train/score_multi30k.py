"""Score German translations of Multi30k, as papers do and as sacreBLEU does.

The translations are read from standard input.
"""

import argparse
import gzip
import sys
from pathlib import Path

from sacrebleu.metrics import BLEU, CHRF
from sacremoses import MosesPunctNormalizer, MosesTokenizer

_NORMALIZER = MosesPunctNormalizer("de")
_TOKENIZER = MosesTokenizer("de")


def as_published(text: str) -> str:
    """Return a text lowercased, normalised and tokenised, like the corpus's `lc.norm.tok` files."""
    normalised = _NORMALIZER.normalize(text.lower())
    return _TOKENIZER.tokenize(normalised, escape=True, return_str=True)


def _show(title: str, metric: BLEU | CHRF, translations: list[str], references: list[str]) -> None:
    """Print one score with its signature."""
    score = metric.corpus_score(translations, [references]).score
    print(f"{title:<27}{score:.2f}  {metric.get_signature()}")


def _lines(content: bytes) -> list[str]:
    return [line.decode() for line in content.splitlines()]


def main() -> None:
    """Print the BLEU that papers report, and then sacreBLEU's cased BLEU and chrF."""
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
            f"error: {len(translations)} translations for {len(raw)} references; "
            "give one line for each."
        )

    published = [as_published(translation) for translation in translations]
    _show("lowercased, tokenised BLEU", BLEU(tokenize="none", force=True), published, tokenised)
    _show("cased BLEU", BLEU(), translations, raw)
    _show("cased chrF", CHRF(), translations, raw)


if __name__ == "__main__":
    main()
