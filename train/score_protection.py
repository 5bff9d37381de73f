"""Measure how well a model keeps terms, tags and placeholders, and the cost in BLEU and time."""

import argparse
import json
import re
import statistics
import time
from collections.abc import Callable
from pathlib import Path

import sacrebleu

import kformer

TAG = r"</?\w+[^<>]*>"
TAGGED = r'<g id="(\d+)">(.*?)</g>'  # a tag's number, and the term within it
PLACEHOLDER = r"%[-+#0-9.$]*[sdfxXv]|\{\w*\}"

Pairs = list[tuple[str, str]]


def bleu(translations: list[str], references: list[str]) -> str:
    """Return the BLEU score as text."""
    score = sacrebleu.corpus_bleu(translations, [references]).score
    return f"{score:.2f} BLEU"


def compare(runs: dict[str, Callable[[], list[str]]], rounds: int) -> dict[str, list[str]]:
    """Return the translations of two runs, without protection and with it.

    Also print the ratio of their times, from alternating rounds.
    """
    results = {name: run() for name, run in runs.items()}
    ratios = []
    for _ in range(rounds):
        seconds = {}
        for name, run in runs.items():
            started = time.perf_counter()
            run()
            seconds[name] = time.perf_counter() - started
        ratios.append(seconds["with"] / seconds["without"])
    if ratios:
        spread = f"{min(ratios):.2f} to {max(ratios):.2f}"
        print(f"time, with over without: {statistics.median(ratios):.2f} ({spread})")
    return results


def terms(translator: kformer.Translator, arguments: argparse.Namespace) -> None:
    """Print how many terms are in the translations, without a glossary and with one.

    Each line of the file has `en`, `de` and its own `terms`, so each sentence is a call.
    """
    lines = Path(arguments.corpus[0]).read_text(encoding="utf-8").splitlines()
    rows = [json.loads(line) for line in lines[:: arguments.every]]
    references = [row["de"] for row in rows]
    runs = {
        "without": lambda: [translator.translate(row["en"]) for row in rows],
        "with": lambda: [translator.translate(row["en"], glossary=row["terms"]) for row in rows],
    }
    for name, translations in compare(runs, arguments.rounds).items():
        found = []
        for row, translation in zip(rows, translations, strict=True):
            found += [term in translation for term in row["terms"].values()]
        print(f"{name}: {sum(found)} of {len(found)} terms, {bleu(translations, references)}")


def tags(translator: kformer.Translator, pairs: Pairs) -> None:
    """Print how many tags come back, and how many are in the right place.

    A tag's place is judged only if the term that it encloses in the reference is in the
    translation. The place is right if the tag encloses that term there too.
    """
    translations = translator.translate([source for source, _ in pairs])
    total = 0
    came_back = 0
    judged = []  # the term in the reference's tag, and the text in ours
    for (source, target), translation in zip(pairs, translations, strict=True):
        wanted = re.findall(TAG, source)
        total += len(wanted)
        if sorted(wanted) == sorted(re.findall(TAG, translation)):
            came_back += len(wanted)
        enclosed = dict(re.findall(TAGGED, translation))
        prose = re.sub(TAG, "", translation)
        for number, term in re.findall(TAGGED, target):
            if re.search(rf"(?<!\w){re.escape(term)}(?!\w)", prose):
                judged.append((term, enclosed.get(number)))
    around = sum(term in (ours or "") for term, ours in judged)
    exactly = sum(term == ours for term, ours in judged)
    print(
        f"{came_back} of {total} tags came back; "
        f"of {len(judged)}, {around} are around the term and {exactly} exactly so"
    )


def cost(translator: kformer.Translator, pairs: Pairs, rounds: int) -> None:
    """Print BLEU and the rows that keep their placeholders, without protection and with it."""
    sources = [source for source, _ in pairs]
    references = [target for _, target in pairs]
    runs = {
        "without": lambda: translator.translate(sources, protect=False, recase=False),
        "with": lambda: translator.translate(sources, protect=True, recase=True),
    }
    for name, translations in compare(runs, rounds).items():
        whole = []
        for source, translation in zip(sources, translations, strict=True):
            wanted = sorted(re.findall(PLACEHOLDER, source))
            if wanted:
                whole.append(wanted == sorted(re.findall(PLACEHOLDER, translation)))
        print(
            f"{name}: {bleu(translations, references)}, "
            f"placeholders whole in {sum(whole)} of {len(whole)} rows"
        )


def main() -> None:
    """Take the measurement that the first argument names."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["terms", "tags", "cost"])
    parser.add_argument("model")
    parser.add_argument("corpus", nargs="+")
    parser.add_argument("--every", type=int, default=1, help="use every Nth pair, from the first")
    parser.add_argument(
        "--without", metavar="REGEX", help="leave out the pairs whose source has a match"
    )
    parser.add_argument("--rounds", type=int, default=0, help="timed rounds")
    arguments = parser.parse_args()

    translator = kformer.load(arguments.model)
    if arguments.what == "terms":
        terms(translator, arguments)
        return
    pairs = list(kformer.read_corpus(*arguments.corpus).as_written())[:: arguments.every]
    if arguments.without:
        pairs = [pair for pair in pairs if not re.search(arguments.without, pair[0])]
    if arguments.what == "tags":
        tags(translator, pairs)
    else:
        cost(translator, pairs, arguments.rounds)


if __name__ == "__main__":
    main()
