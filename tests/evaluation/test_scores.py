import pytest
import sacrebleu

from kformer.evaluation.scores import score


def test_scores_are_sacrebleus_cased():
    ours, references = (
        ["The cat sat on the mat.", "a dog runs very fast"],
        ["The cat sat on a mat.", "A dog runs very fast"],
    )
    scores = score(ours, [references])
    assert scores.bleu == pytest.approx(sacrebleu.corpus_bleu(ours, [references]).score)
    assert scores.chrf == pytest.approx(sacrebleu.corpus_chrf(ours, [references]).score)
    assert "case:mixed" in scores.signature


@pytest.mark.parametrize(
    ("reference", "tokenizer"),
    [
        ("Sie besuchte Peking (北京) im letzten Sommer.", "13a"),
        ("Она посетила Пекин прошлым летом.", "13a"),
        ("Tom今天不想去学校，你呢？", "zh"),
        ("今日は学校に行きたくないです。", "char"),
        ("วันนี้ฉันไม่อยากไปโรงเรียน", "char"),
    ],
)
def test_the_tokenizer_suits_the_script(reference, tokenizer):
    scores = score([reference[:-2]], [[reference]])
    assert f"tok:{tokenizer}|" in scores.signature and scores.bleu > 30
