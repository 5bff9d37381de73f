"""Measure what an English-German model has kept of its general skill, as after fine-tuning.

It counts the prohibitions whose translation still has a negation, and scores any news. The
prohibitions in `prohibitions/` are model-written. Defaults are chosen on `valid.txt`, so results
are reported on `test.txt`.
"""

import argparse
import re
from pathlib import Path

import sacrebleu

import kformer

NEGATION = re.compile(r"\b(nicht|nichts|nie|niemals|kein\w*|weder|verboten|untersagt)\b", re.I)
QUOTATION_MARKS = re.compile("[„“”«»]")


def count_negations(translator: kformer.Translator, file: Path) -> None:
    """Print each prohibition that has lost its negation, and the number that have kept it."""
    sources = file.read_text(encoding="utf-8").splitlines()
    kept = 0
    for source, translation in zip(sources, translator.translate(sources), strict=True):
        if NEGATION.search(translation):
            kept += 1
        else:
            print(f"{source} → {translation}")
    print(f"{kept} of {len(sources)} prohibitions keep their negation")


def score_news(translator: kformer.Translator, corpus: list[Path]) -> None:
    """Print BLEU on a corpus. Quotation marks are made alike, as their style is no loss."""
    pairs = list(kformer.read_corpus(*corpus).as_written())
    translations = translator.translate([source for source, _ in pairs])
    translations = [QUOTATION_MARKS.sub('"', translation) for translation in translations]
    references = [QUOTATION_MARKS.sub('"', reference) for _, reference in pairs]
    bleu = sacrebleu.corpus_bleu(translations, [references]).score
    print(f"BLEU {bleu:.2f} on {len(pairs):,} sentences")


def main() -> None:
    """Score the model on what the arguments name."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("--prohibitions", type=Path, help="a file with one on each line")
    parser.add_argument("--news", type=Path, nargs="+", help="the files of a corpus")
    arguments = parser.parse_args()
    translator = kformer.load(arguments.model)
    if arguments.prohibitions:
        count_negations(translator, arguments.prohibitions)
    if arguments.news:
        score_news(translator, arguments.news)


if __name__ == "__main__":
    main()
