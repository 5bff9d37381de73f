"""Measure how well a model keeps terms, tags and placeholders, and what protection costs in BLEU and time."""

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
TAGGED = r'<g id="(\d+)">(.*?)</g>'
PLACEHOLDER = r"%[-+#0-9.$]*[sdfxXv]|\{\w*\}"

Pairs = list[tuple[str, str]]


def bleu(translations: list[str], pairs: Pairs) -> str:
    return (
        f"{sacrebleu.corpus_bleu(translations, [[target for _, target in pairs]]).score:.2f} BLEU"
    )


def compare(runs: dict[str, Callable[[], list[str]]], rounds: int) -> dict[str, list[str]]:
    """The two runs' translations. Prints the ratio of their times, from alternating rounds."""
    results, ratios = {name: run() for name, run in runs.items()}, []
    for _ in range(rounds):
        seconds = []
        for run in runs.values():
            started = time.perf_counter()
            run()
            seconds.append(time.perf_counter() - started)
        ratios.append(seconds[1] / seconds[0])
    if ratios:
        print(
            f"time, with over without: {statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"
        )
    return results


def terms(translator: kformer.Translator, arguments: argparse.Namespace) -> None:
    """Each line of the file has `en`, `de` and its own `terms`, so each sentence is a call."""
    lines = Path(arguments.corpus[0]).read_text(encoding="utf-8").splitlines()
    rows = [json.loads(line) for line in lines[:: arguments.every]]
    runs = {
        "without": lambda: [translator.translate(row["en"]) for row in rows],
        "with": lambda: [translator.translate(row["en"], glossary=row["terms"]) for row in rows],
    }
    for name, texts in compare(runs, arguments.rounds).items():
        found = [
            term in text
            for row, text in zip(rows, texts, strict=True)
            for term in row["terms"].values()
        ]
        print(
            f"{name}: {sum(found)} of {len(found)} terms, {bleu(texts, [(row['en'], row['de']) for row in rows])}"
        )


def tags(translator: kformer.Translator, pairs: Pairs) -> None:
    """A tag is judged if the reference's tagged term is in the translation, and right if it encloses that term."""
    texts, back, total, right = translator.translate([source for source, _ in pairs]), 0, 0, []
    for (source, target), text in zip(pairs, texts, strict=True):
        total += len(wanted := re.findall(TAG, source))
        back += len(wanted) * (sorted(wanted) == sorted(re.findall(TAG, text)))
        ours = dict(re.findall(TAGGED, text))
        for number, term in re.findall(TAGGED, target):
            if re.search(rf"(?<!\w){re.escape(term)}(?!\w)", re.sub(TAG, "", text)):
                right.append((term in ours.get(number, ""), term == ours.get(number)))
    around, exactly = map(sum, zip(*right, strict=True))
    print(
        f"{back} of {total} tags came back; of {len(right)}, {around} are around the term and {exactly} exactly so"
    )


def cost(translator: kformer.Translator, pairs: Pairs, rounds: int) -> None:
    sources = [source for source, _ in pairs]
    runs = {
        "without": lambda: translator.translate(sources, protect=False, recase=False),
        "with": lambda: translator.translate(sources, protect=True, recase=True),
    }
    for name, texts in compare(runs, rounds).items():
        found = [
            [sorted(re.findall(PLACEHOLDER, x)) for x in both]
            for both in zip(sources, texts, strict=True)
        ]
        whole = [ours == theirs for ours, theirs in found if ours]
        print(
            f"{name}: {bleu(texts, pairs)}, placeholders whole in {sum(whole)} of {len(whole)} rows"
        )


def main() -> None:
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
        return terms(translator, arguments)
    pairs = list(kformer.read_corpus(*arguments.corpus).as_written())[:: arguments.every]
    pairs = [
        pair for pair in pairs if not (arguments.without and re.search(arguments.without, pair[0]))
    ]
    return (
        tags(translator, pairs)
        if arguments.what == "tags"
        else cost(translator, pairs, arguments.rounds)
    )


if __name__ == "__main__":
    main()
