"""`kformer translate`."""

import contextlib
import json
import sys
import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import kformer
from kformer.cli import options
from kformer.formats.lines import count_lines, read_sentences
from kformer.protection.faults import faults_to_report
from kformer.protection.glossary import UNUSED, open_glossary
from kformer.support import progress
from kformer.support.messages import KformerError, say, warn
from kformer.text.chunks import ready_chunks
from kformer.text.sentences import MAX_ROW

if TYPE_CHECKING:
    from kformer.translator import Translation, Translator

_SECONDS_BETWEEN_REPORTS = 5


def translate(
    model: options.Model,
    file: Annotated[
        Path | None,
        Argument(
            metavar="[FILE]", help="One sentence or paragraph per line; standard input by default."
        ),
    ] = None,
    beam_size: options.BeamSize = None,
    beam_margin: options.BeamMargin = None,
    no_repeat_ngram: options.NoRepeatNgram = None,
    split: options.Split = None,
    protect: options.Protect = None,
    glossary: options.Glossary = None,
    keep_lines: Annotated[
        bool | None,
        Option(
            "--keep-lines/--no-keep-lines",
            help="Whether to keep indentation, bullets and list numbers.",
            show_default=False,
        ),
    ] = None,
    n_best: Annotated[
        int | None,
        Option(
            metavar="N", help="Print the N best translations, each with its line number and score."
        ),
    ] = None,
    top_k: Annotated[
        int | None, Option(metavar="K", help="Sample each token from the K most probable.")
    ] = None,
    temperature: Annotated[
        float | None,
        Option(metavar="T", help="Sample with this temperature; higher is more varied."),
    ] = None,
    seed: Annotated[
        int | None, Option(metavar="S", min=0, help="Makes sampling repeatable.")
    ] = None,
    attention: Annotated[
        bool,
        Option(
            "--attention", help="Print JSON for each line, with tokens and cross-attention weights."
        ),
    ] = False,
    backend: options.Backend = None,
    encoding: options.Encoding = None,
) -> None:
    """Translate a text file or standard input, line by line."""
    sampling = {
        name: value
        for name, value in (("top_k", top_k), ("temperature", temperature))
        if value is not None
    }
    if bool(sampling) + (n_best is not None) + attention > 1:
        raise KformerError(
            "--n-best, --attention and sampling each decide what is printed; give only one."
        )
    if seed is not None and not sampling:
        raise KformerError("--seed is for sampling; add --top-k or --temperature.")
    typed = file is None and sys.stdin is not None and sys.stdin.isatty()
    from kformer.storage.description import (
        read_description,  # imported here, so that `kformer --help` does not wait
    )

    description = read_description(model)
    terms, is_checked = (
        open_glossary(glossary, description.languages),
        protect or description.decoding.protect,
    )
    is_unused = bool(terms)
    options.start_backend(backend, many_sentences=not typed)
    translator = kformer.load(model)
    decoding: dict[str, Any] = {
        "beam_size": beam_size,
        "no_repeat_ngram": no_repeat_ngram,
        "split_sentences": split,
    }
    decoding |= {"protect": protect, "glossary": terms, "keep_lines": keep_lines}
    decoding |= options.margin(beam_margin)
    if sampling:
        import numpy as np

        decoding |= sampling | {"seed": np.random.default_rng(seed)}

    def results_of(lines: list[str]) -> list[list["Translation"]]:
        nonlocal is_unused
        is_unused = is_unused and not (terms and terms.occurs_in(lines))
        if sampling:
            found = [[result] for result in translator.sample(lines, **decoding)]
        elif n_best is None:
            found = [[result] for result in translator.search(lines, **decoding)]
        else:
            found = translator.n_best(lines, n_best, **decoding)
        return [
            [replace(x, faults=faults_to_report(x.faults, is_checked)) for x in row]
            for row in found
        ]

    def shown(number: int, line: str, result: "Translation") -> str:
        if attention:
            return json.dumps(
                _attention(translator, number, line, decoding)
                or {"translation": result.translation},
                ensure_ascii=False,
            )
        return (
            result.translation
            if n_best is None
            else f"{number}\t{result.score:.4f}\t{result.translation}"
        )

    results_of([])  # meets bad options, and traces the search, before any line is waited for
    if typed:
        say("type a sentence and press Enter; press Ctrl-D to quit")
    chunks = ready_chunks(
        read_sentences(file, encoding), MAX_ROW + 1, beam=max(n_best or 1, beam_size or 1)
    )
    report = file is not None or not (typed or sys.stdout.isatty())
    total = count_lines(file) if sys.stderr.isatty() else None
    with (
        progress.bar("Translating")
        if report or total
        else contextlib.nullcontext(progress.Bar()) as bar
    ):
        _stream(chunks, results_of, shown, bar, total, report and not bar.is_shown)
    if is_unused:
        warn(UNUSED)


def _attention(
    translator: "Translator", number: int, line: str, decoding: dict[str, Any]
) -> dict[str, Any] | None:
    try:
        found = translator.attention(line, **decoding)
    except KformerError as error:  # too long a line must not cost the others
        warn(f"line {number}: {error}")
        return None
    return vars(found) | {"weights": found.weights.astype(float).round(4).tolist()}


def _stream(
    chunks: Iterable[list[str]],
    results_of: Callable[[list[str]], list[list["Translation"]]],
    shown: Callable[[int, str, "Translation"], str],
    bar: progress.Bar,
    total: int | None,
    report: bool,
) -> None:
    number, began = 0, time.monotonic()
    reported = began
    for lines in chunks:
        found = results_of(lines)
        with progress.paused():
            for line, results in zip(lines, found, strict=True):
                number += 1
                print(*(shown(number, line, result) for result in results), sep="\n")
                if len(line) > MAX_ROW:
                    warn(f"line {number}: only the first {MAX_ROW:,} characters were translated")
                elif results[0].truncated:
                    warn(
                        f"line {number}: the translation was cut at its length limit, or a word was cut in two"
                    )
                if results[0].faults:
                    warn(f"line {number}: {', '.join(results[0].faults[:5])}")
            sys.stdout.flush()
        bar.update(number, total and max(total, number))
        if report and len(lines) > 1 and time.monotonic() - reported > _SECONDS_BETWEEN_REPORTS:
            reported = time.monotonic()
            say(f"{number:,} lines translated, {number / (reported - began):,.0f} per second")
