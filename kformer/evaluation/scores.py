"""BLEU and chrF, and whether a difference could be chance, by sacreBLEU's paired bootstrap (Koehn, 2004)."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import regex
from sacrebleu.metrics import BLEU, CHRF
from sacrebleu.significance import PairedTest

from kformer.support.messages import printable

_HAN = regex.compile(r"\p{Han}")
_KANA = regex.compile(r"[\p{Hiragana}\p{Katakana}]")
_OTHER_UNSPACED = regex.compile(r"[\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]")
_LETTER = regex.compile(r"\p{L}")
LEVEL = 0.05
FEWEST_PAIRS = 20  # resampling fewer says little about other text


@dataclass(frozen=True)
class Scores:
    """Cased scores of detokenised text, from 0 to 100. BLEU compares only between equal signatures."""

    bleu: float
    chrf: float
    signature: str
    chrf_signature: str

    def __str__(self) -> str:
        return (
            f"BLEU {self.bleu:.2f}  {self.signature}\nchrF {self.chrf:.2f}  {self.chrf_signature}"
        )


def score(translations: Sequence[str], references: Sequence[str]) -> Scores:
    bleu, chrf = metrics(references)
    return Scores(
        bleu.corpus_score(translations, [references]).score,
        chrf.corpus_score(translations, [references]).score,
        str(bleu.get_signature()),
        str(chrf.get_signature()),
    )


def metrics(references: Sequence[str]) -> tuple[BLEU, CHRF]:
    return BLEU(tokenize=bleu_tokenizer(references), force=True), CHRF()


def bleu_tokenizer(references: Sequence[str]) -> str:
    """sacreBLEU's default splits at spaces, and scores a script that has none near zero.

    Chinese has its own tokenizer. Japanese and the rest go by character, which needs no dictionary.
    """
    text = "".join(references)
    han, kana, other, letters = (
        len(script.findall(text)) for script in (_HAN, _KANA, _OTHER_UNSPACED, _LETTER)
    )
    if han + kana + other <= 0.2 * letters:
        return "13a"
    return "zh" if kana + other < 0.1 * han else "char"


@dataclass(frozen=True)
class Against:
    """The other model's scores, and the p-value of each difference."""

    bleu: float
    chrf: float
    bleu_p: float
    chrf_p: float


@dataclass(frozen=True)
class Comparison(Scores):
    """A model's `Scores`, and those of the model that it was evaluated `against`."""

    against: Against
    pairs: int  # in the test set
    names: tuple[str, str] = field(default=("the model", "the other model"), compare=False)

    def verdicts(self) -> list[str]:
        """One sentence for BLEU and one for chrF."""
        other = self.against
        return [
            _verdict("BLEU", self.bleu, other.bleu, other.bleu_p, self.pairs, self.names),
            _verdict("chrF", self.chrf, other.chrf, other.chrf_p, self.pairs, self.names),
        ]

    def __str__(self) -> str:
        return printable("\n".join([super().__str__(), *self.verdicts()]))


def compare(
    scores: Scores,
    translations: Sequence[str],
    others: Sequence[str],
    references: Sequence[str],
    names: tuple[str, str],
) -> Comparison:
    bleu, chrf = _bootstrap([others, translations], references)
    # sacreBLEU counts the resamples that differ by more than the whole set does. Where none can, because the scores
    # are equal or there is a single pair, it gives the lowest p-value instead of the highest.
    p_values = (
        1.0 if ours.score == other.score or len(references) == 1 else ours.p_value
        for other, ours in (bleu, chrf)
    )
    return Comparison(
        **vars(scores),
        against=Against(bleu[0].score, chrf[0].score, *p_values),
        pairs=len(references),
        names=names,
    )


def margins(translations: Sequence[str], references: Sequence[str]) -> list[float]:
    """Half the width of the 95% confidence intervals of BLEU and chrF."""
    return [float(result.ci) for (result,) in _bootstrap([translations], references)]


def _bootstrap(systems: list[Sequence[str]], references: Sequence[str]) -> list[list]:
    """For BLEU and for chrF, each system's result. The first system is the baseline."""
    samples = min(
        1000, max(200, 10**7 // len(references))
    )  # sacreBLEU holds all its resamples in memory
    named = [(str(number), system) for number, system in enumerate(systems)]
    _, results = PairedTest(
        named, dict(zip("ab", metrics(references), strict=True)), [references], "bs", samples
    )()
    return [column for name, column in results.items() if name != "System"]


def _verdict(
    metric: str, ours: float, other: float, p: float, pairs: int, names: tuple[str, str]
) -> str:
    if ours == other:
        return f"{metric} is the same for {names[0]} as for {names[1]}: there is no difference."
    way = "higher" if ours > other else "lower"
    difference = f"{abs(ours - other):.2f} {way} for {names[0]} than the {other:.2f} of {names[1]}"
    if pairs < FEWEST_PAIRS:
        return f"{metric} is {difference}. With fewer than {FEWEST_PAIRS} test pairs, that could be chance."
    meaning = "is significant: it is unlikely to be chance" if p < LEVEL else "could be chance"
    return f"{metric} is {difference}. The difference {meaning} (p = {p:.3f})."
