"""`kformer translate`, which prints the translation of each line as soon as it is ready."""

import contextlib
import json
import sys
import time
from collections.abc import Iterable
from dataclasses import dataclass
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
_LISTED_FAULTS = 5  # in the warning about one line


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
    modules: options.Modules = None,
    backend: options.Backend = None,
    encoding: options.Encoding = None,
) -> None:
    """Translate a text file or standard input, line by line."""
    # Imported here, so that `kformer --help` does not wait.
    from kformer.storage.description import is_litert, read_description

    is_sampling = top_k is not None or temperature is not None
    if sum([is_sampling, n_best is not None, attention]) > 1:
        raise KformerError(
            "--n-best, --attention and sampling each decide what is printed; give only one."
        )
    if seed is not None and not is_sampling:
        raise KformerError("--seed is for sampling; add --top-k or --temperature.")
    is_typed = file is None and sys.stdin is not None and sys.stdin.isatty()

    description = read_description(model)
    if attention and is_litert(model):
        raise KformerError(
            f"{model} is a LiteRT export, which cannot show its attention; use the model folder "
            "that it was exported from."
        )
    terms = open_glossary(glossary, description.languages)
    options.start_for([model], backend, modules, many_sentences=not is_typed)
    translator = kformer.load(model)
    decoding: dict[str, Any] = {
        "beam_size": beam_size,
        "no_repeat_ngram": no_repeat_ngram,
        "split_sentences": split,
        "protect": protect,
        "glossary": terms,
        "keep_lines": keep_lines,
        **options.margin(beam_margin),
    }
    if is_sampling:
        decoding |= _sampling_options(top_k, temperature, seed)
    line_translator = _LineTranslator(
        translator=translator,
        decoding=decoding,
        is_sampling=is_sampling,
        n_best=n_best,
        shows_attention=attention,
        is_protected=protect or description.decoding.protect,
        is_glossary_unused=bool(terms),
    )

    # Translating no lines finds bad options, and traces the search, before any line is waited for.
    line_translator.translate([])
    if is_typed:
        say("type a sentence and press Enter; press Ctrl-D to quit")
    lines = read_sentences(file, encoding)
    chunks = ready_chunks(lines, MAX_ROW + 1, beam=max(n_best or 1, beam_size or 1))
    is_interactive = file is None and (is_typed or sys.stdout.isatty())
    total = count_lines(file) if sys.stderr.isatty() else None
    _stream(line_translator, chunks, total, wants_progress=not is_interactive)
    if line_translator.is_glossary_unused:
        warn(UNUSED)


def _sampling_options(
    top_k: int | None, temperature: float | None, seed: int | None
) -> dict[str, Any]:
    """Return the given options for `Translator.sample`, with one generator for all the lines."""
    import numpy as np  # imported here, so that `kformer --help` does not wait

    sampling: dict[str, Any] = {}
    if top_k is not None:
        sampling["top_k"] = top_k
    if temperature is not None:
        sampling["temperature"] = temperature
    sampling["seed"] = np.random.default_rng(seed)
    return sampling


@dataclass
class _LineTranslator:
    """Translates lines, and prints the results, in the way that the command's options ask."""

    translator: "Translator"
    decoding: dict[str, Any]  # the keyword arguments of each call to the translator
    is_sampling: bool
    n_best: int | None
    shows_attention: bool
    is_protected: bool
    is_glossary_unused: bool  # there is a glossary, and no line so far has had one of its terms

    def translate(self, lines: list[str]) -> list[list["Translation"]]:
        """Return a list of results for each line. Without --n-best, each list has one."""
        if self.is_glossary_unused and self.decoding["glossary"].occurs_in(lines):
            self.is_glossary_unused = False
        if self.is_sampling:
            return [[result] for result in self.translator.sample(lines, **self.decoding)]
        if self.n_best is not None:
            return self.translator.n_best(lines, self.n_best, **self.decoding)
        return [[result] for result in self.translator.search(lines, **self.decoding)]

    def show(self, number: int, line: str, results: list["Translation"]) -> None:
        """Print a line's results, and warn of what is wrong with the best of them."""
        print(*(self._format(number, line, result) for result in results), sep="\n")
        best = results[0]
        if len(line) > MAX_ROW:
            warn(f"line {number}: only the first {MAX_ROW:,} characters were translated")
        elif best.truncated:
            warn(
                f"line {number}: the translation was cut at its length limit, "
                "or a word was cut in two"
            )
        faults = faults_to_report(best.faults, self.is_protected)
        if faults:
            warn(f"line {number}: {', '.join(faults[:_LISTED_FAULTS])}")

    def _format(self, number: int, line: str, result: "Translation") -> str:
        """Return the line of output for one result."""
        if self.shows_attention:
            return json.dumps(self._attention(number, line, result), ensure_ascii=False)
        if self.n_best is not None:
            return f"{number}\t{result.score:.4f}\t{result.translation}"
        return result.translation

    def _attention(self, number: int, line: str, result: "Translation") -> dict[str, Any]:
        """Return a line's tokens and attention weights, or if that fails, only its translation."""
        try:
            attention = self.translator.attention(line, **self.decoding)
        except KformerError as error:  # too long a line must not cost the others
            warn(f"line {number}: {error}")
            return {"translation": result.translation}
        weights = attention.weights.astype(float).round(4)
        return vars(attention) | {"weights": weights.tolist()}


def _stream(
    line_translator: _LineTranslator,
    chunks: Iterable[list[str]],
    total: int | None,
    wants_progress: bool,
) -> None:
    """Translate and print each chunk of lines as it arrives.

    A bar is drawn if progress is wanted or the `total` is known. Where progress is wanted and no
    bar can be shown, a message gives it every few seconds.
    """
    with contextlib.ExitStack() as stack:
        bar = progress.Bar()  # a hidden one
        if wants_progress or total:
            bar = stack.enter_context(progress.bar("Translating"))
        reports_in_words = wants_progress and not bar.is_shown

        done = 0
        began = time.monotonic()
        last_report = began
        for lines in chunks:
            results_by_line = line_translator.translate(lines)
            with progress.paused():
                for line, results in zip(lines, results_by_line, strict=True):
                    done += 1
                    line_translator.show(done, line, results)
                sys.stdout.flush()
            if total:
                total = max(total, done)  # it was only an estimate
            bar.update(done, total)

            now = time.monotonic()
            if reports_in_words and len(lines) > 1 and now - last_report > _SECONDS_BETWEEN_REPORTS:
                say(f"{done:,} lines translated, {done / (now - began):,.0f} per second")
                last_report = now
