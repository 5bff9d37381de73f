"""The scores of a test set, and whether a difference between two models could be chance.

The test of significance is the paired bootstrap (Koehn, 2004). For BLEU and chrF it is sacreBLEU's.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import regex
from sacrebleu.metrics import BLEU, CHRF
from sacrebleu.significance import PairedTest

from kformer.config import Task
from kformer.evaluation.errors import Errors, References, p_values
from kformer.support.messages import printable

_HAN = regex.compile(r"\p{Han}")
_KANA = regex.compile(r"[\p{Hiragana}\p{Katakana}]")
_OTHER_UNSPACED = regex.compile(r"[\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]")
_LETTER = regex.compile(r"\p{L}")

SIGNIFICANCE_LEVEL = 0.05
FEWEST_PAIRS = 20  # resampling fewer says little about other text


@dataclass(frozen=True)
class Scores:
    """Cased scores of detokenised text, in per cent. For `cer` alone, lower is better.

    Two BLEU scores can be compared only if their signatures are equal.
    """

    bleu: float
    chrf: float
    signature: str
    chrf_signature: str
    exact: float  # the outputs that equal a reference
    cer: float  # the character error rate
    task: Task = field(default="translation", kw_only=True, repr=False, compare=False)

    def __str__(self) -> str:
        """Return the scores that suit the task. BLEU is 0 for outputs of under four words."""
        errors = f"exact {self.exact:.2f}%  CER {self.cer:.2f}%"
        chrf = f"chrF {self.chrf:.2f}  {self.chrf_signature}"
        if self.task == "plain":
            return f"{errors}\n{chrf}"
        return f"BLEU {self.bleu:.2f}  {self.signature}\n{chrf}\n{errors}"


def score(
    translations: Sequence[str], references: References, task: Task = "translation"
) -> Scores:
    """Return all the scores of some translations."""
    bleu, chrf = metrics(references)
    errors = Errors.of(translations, references)
    return Scores(
        bleu=bleu.corpus_score(translations, references).score,
        chrf=chrf.corpus_score(translations, references).score,
        signature=str(bleu.get_signature()),
        chrf_signature=str(chrf.get_signature()),
        exact=errors.exact,
        cer=errors.cer,
        task=task,
    )


def metrics(references: References) -> tuple[BLEU, CHRF]:
    """Return sacreBLEU's two metrics, with a tokenizer that suits the references' script."""
    first = [text for text in references[0] if text]
    return BLEU(tokenize=bleu_tokenizer(first), force=True), CHRF()


def bleu_tokenizer(references: Sequence[str]) -> str:
    """Return the name of the sacreBLEU tokenizer that suits the references' script.

    The default, `13a`, splits at spaces, and scores a script that has none near zero. Chinese has
    its own tokenizer. Japanese and the rest go by character, which needs no dictionary.
    """
    text = "".join(references)
    letters = len(_LETTER.findall(text))
    han = len(_HAN.findall(text))
    other_unspaced = len(_KANA.findall(text)) + len(_OTHER_UNSPACED.findall(text))
    if han + other_unspaced <= 0.2 * letters:
        return "13a"
    is_chinese = other_unspaced < 0.1 * han
    return "zh" if is_chinese else "char"


@dataclass(frozen=True)
class Against:
    """The other model's scores, and the p-value of each difference."""

    bleu: float
    chrf: float
    bleu_p: float
    chrf_p: float
    exact: float
    cer: float
    exact_p: float
    cer_p: float


@dataclass(frozen=True)
class Comparison(Scores):
    """A model's `Scores`, and those of the model that it was evaluated `against`."""

    against: Against
    pairs: int  # in the test set
    names: tuple[str, str] = field(default=("the model", "the other model"), compare=False)

    def verdicts(self) -> list[str]:
        """Return a sentence for BLEU and one for chrF, which say how the two models differ."""
        other = self.against
        return [
            self._verdict("BLEU", self.bleu, other.bleu, other.bleu_p),
            self._verdict("chrF", self.chrf, other.chrf, other.chrf_p),
        ]

    def error_verdicts(self) -> list[str]:
        """Return such a sentence for the exact matches, and one for the character error rate."""
        other = self.against
        return [
            self._verdict("The share of exact matches", self.exact, other.exact, other.exact_p),
            self._verdict("CER", self.cer, other.cer, other.cer_p),
        ]

    def _verdict(self, metric: str, ours: float, other: float, p_value: float) -> str:
        """Return which model scores higher by one metric, and whether that could be chance."""
        our_name, other_name = self.names
        if ours == other:
            return (
                f"{metric} is the same for {our_name} as for {other_name}: there is no difference."
            )
        way = "higher" if ours > other else "lower"
        gap = abs(ours - other)
        finding = f"{metric} is {gap:.2f} {way} for {our_name} than the {other:.2f} of {other_name}"
        if self.pairs < FEWEST_PAIRS:
            return f"{finding}. With fewer than {FEWEST_PAIRS} test pairs, that could be chance."
        if p_value < SIGNIFICANCE_LEVEL:
            meaning = "is significant: it is unlikely to be chance"
        else:
            meaning = "could be chance"
        return f"{finding}. The difference {meaning} (p = {p_value:.3f})."

    def __str__(self) -> str:
        verdicts = self.error_verdicts() if self.task == "plain" else self.verdicts()
        return printable("\n".join([super().__str__(), *verdicts]))


def compare(
    scores: Scores,
    translations: Sequence[str],
    others: Sequence[str],
    references: References,
    names: tuple[str, str],
) -> Comparison:
    """Return the `scores` of `translations`, together with how they compare with `others`."""
    pairs = len(translations)
    bleu_results, chrf_results = _bootstrap([others, translations], references)
    other_bleu, our_bleu = bleu_results
    other_chrf, our_chrf = chrf_results
    other_errors = Errors.of(others, references)
    exact_p, cer_p = p_values(Errors.of(translations, references), other_errors, _resamples(pairs))
    against = Against(
        bleu=other_bleu.score,
        chrf=other_chrf.score,
        bleu_p=_p_value(our_bleu, other_bleu, pairs),
        chrf_p=_p_value(our_chrf, other_chrf, pairs),
        exact=other_errors.exact,
        cer=other_errors.cer,
        exact_p=exact_p,
        cer_p=cer_p,
    )
    return Comparison(**vars(scores), against=against, pairs=pairs, names=names)


def _p_value(ours: Any, other: Any, pairs: int) -> float:
    """Return the p-value of the difference between two results of the bootstrap.

    sacreBLEU counts the resamples that differ by more than the whole set does. Where none can,
    because the scores are equal or there is a single pair, it gives the lowest p-value instead of
    the highest.
    """
    if ours.score == other.score or pairs == 1:
        return 1.0
    return ours.p_value


def margins(translations: Sequence[str], references: References) -> list[float]:
    """Return half the width of the 95% confidence interval, for BLEU and for chrF."""
    return [float(result.ci) for (result,) in _bootstrap([translations], references)]


def _resamples(pairs: int) -> int:
    """Return how often to resample a test set. sacreBLEU holds all its resamples in memory."""
    return min(1000, max(200, 10**7 // pairs))


def _bootstrap(systems: list[Sequence[str]], references: References) -> list[list]:
    """Return a list of each system's result for BLEU, and one for chrF.

    The first system is the baseline, against which the others are tested.
    """
    named_systems = [(str(number), system) for number, system in enumerate(systems)]
    bleu, chrf = metrics(references)
    paired_test = PairedTest(
        named_systems,
        metrics={"bleu": bleu, "chrf": chrf},
        references=references,
        test_type="bs",
        n_samples=_resamples(len(systems[0])),
    )
    _, columns = paired_test()
    return [column for heading, column in columns.items() if heading != "System"]
