"""Measure the check on a corpus: the right pairs it accuses, and the damaged numbers it finds.

A number in a target is damaged if its source has the same digits, whatever marks are between them.
"""

import argparse
import random
import re
from collections import Counter
from collections.abc import Iterator

import kformer

GROUPED_BY_SPACES = r"[1-9][0-9]{0,2}(?:[ \xa0\u202f][0-9]{3})+(?![0-9])"  # `12 000`
JOINED_BY_MARKS = r"[0-9]+(?:[.,:][0-9]+)*"  # `7`, `1,234.5` or `10:30`
NUMBER = re.compile(f"{GROUPED_BY_SPACES}|{JOINED_BY_MARKS}")
DIGITS = "0123456789"


def digits_of(number: str) -> str:
    """Return a number's digits, without the marks between them."""
    return re.sub(r"\D", "", number)


def shared_numbers(source: str, target: str) -> Iterator[re.Match[str]]:
    """Yield the numbers of the target whose digits the source has at least as often."""
    in_source = Counter(map(digits_of, NUMBER.findall(source)))
    in_target = Counter(map(digits_of, NUMBER.findall(target)))
    for number in NUMBER.finditer(target):
        digits = digits_of(number[0])
        if in_source[digits] >= in_target[digits]:
            yield number


def damages(number: str, generator: random.Random) -> Iterator[tuple[str, str]]:
    """Yield each kind of damage with its result, for every digit of the number."""
    yield "removed", ""
    places = [place for place, sign in enumerate(number) if sign in DIGITS]
    yield "digit added", number + generator.choice(DIGITS)
    for place in places:
        before = number[:place]
        digit = number[place]
        after = number[place + 1 :]
        yield "digit changed", before + generator.choice(DIGITS.replace(digit, "")) + after
        yield "digit added", before + generator.choice(DIGITS) + digit + after
        if len(places) > 1:
            yield "digit dropped", before + after
        if place + 1 in places:
            yield "digits swapped", before + after[0] + digit + after[1:]
    for mark in re.finditer("[.,]", number):
        before = number[: mark.start()]
        after = number[mark.end() :]
        yield "point moved", before + after[0] + mark[0] + after[1:]
        yield "point moved", (before[:-1] or "0") + mark[0] + before[-1] + after


def is_the_same(number: str, damaged: str) -> bool:
    """Return whether two figures differ only in zeros that change nothing, as in `05` or `2.50`."""
    has_decimals = bool(re.search(r"[.,][0-9]{1,2}$", number))  # three digits may be thousands

    def trimmed(text: str) -> str:
        text = re.sub(r"^0(?=[0-9](?![0-9]))", "", text)
        if has_decimals and re.search("[.,]", text):
            return text.rstrip("0").rstrip(".,")
        return text

    return trimmed(number) == trimmed(damaged)


def damaged_targets(
    source: str, target: str, generator: random.Random
) -> Iterator[tuple[str, str, str]]:
    """Yield each damage to a shared number: its kind, the change in words, and the new target."""
    for number in shared_numbers(source, target):
        for kind, written in damages(number[0], generator):
            if not is_the_same(number[0], written):
                damaged = target[: number.start()] + written + target[number.end() :]
                yield kind, f"{number[0]} to {written!r}", damaged


def main() -> None:
    """Check each pair as it is and with each damage, and print the counts."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("languages", help="such as en,de")
    parser.add_argument("corpus", nargs="+")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--show", action="store_true", help="print each accused pair and each missed damage"
    )
    arguments = parser.parse_args()

    generator = random.Random(arguments.seed)
    pairs = list(kformer.read_corpus(*arguments.corpus).as_written())
    accused = 0
    tried: Counter[str] = Counter()
    found: Counter[str] = Counter()
    for source, target in pairs:
        faults = kformer.check(source, target, arguments.languages)
        accused += bool(faults)
        if faults and arguments.show:
            print(f"accused: {faults}\n  {source!r}\n  {target!r}")
        for kind, change, damaged in damaged_targets(source, target, generator):
            faults_after = kformer.check(source, damaged, arguments.languages)
            new_faults = Counter(faults_after) - Counter(faults)
            tried[kind] += 1
            if new_faults:
                found[kind] += 1
            elif arguments.show:
                print(f"missed: {change}\n  {source!r}\n  {damaged!r}")

    print(f"accused {accused:,} of {len(pairs):,} pairs ({accused / len(pairs):.2%})")
    print(f"found {found.total():,} of {tried.total():,} damaged numbers")
    for kind in tried:
        print(f"  {kind}: {found[kind]:,} of {tried[kind]:,}")


if __name__ == "__main__":
    main()
