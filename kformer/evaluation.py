"""BLEU and chrF, through sacreBLEU."""

from collections.abc import Sequence
from dataclasses import dataclass

import regex
from sacrebleu.metrics import BLEU, CHRF

_HAN = regex.compile(r"\p{Han}")
_KANA = regex.compile(r"[\p{Hiragana}\p{Katakana}]")
_OTHER_UNSPACED = regex.compile(r"[\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]")
_LETTER = regex.compile(r"\p{L}")


@dataclass(frozen=True)
class Scores:
    """Cased scores of detokenised text, from 0 to 100. BLEU compares only between equal signatures."""

    bleu: float
    chrf: float
    signature: str
    chrf_signature: str

    def __str__(self) -> str:
        return f"BLEU {self.bleu:.2f}  {self.signature}\nchrF {self.chrf:.2f}  {self.chrf_signature}"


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
    han, kana, other, letters = (len(script.findall(text)) for script in (_HAN, _KANA, _OTHER_UNSPACED, _LETTER))
    if han + kana + other <= 0.2 * letters:
        return "13a"
    return "zh" if kana + other < 0.1 * han else "char"
