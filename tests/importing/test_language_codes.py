"""Choosing the languages of a checkpoint that has several."""

import pytest

import kformer
from kformer.data.batching import BatchStream, Layout
from kformer.data.prepare import EncodedPairs
from kformer.importing.language_codes import choose_language
from tests.helpers import HELD_OUT
from tests.importing import checkpoints


@pytest.mark.parametrize(
    ("name", "to", "prefix"),
    [
        *(
            ("t5", to, "translate English to German:")
            for to in ("de", "DE", "de_AT", "de-DE", "deu", "ger", "German", "german")
        ),
        *(("tc-big", to, ">>por<<") for to in ("por", "pt", "Portuguese", ">>por<<")),
        ("tc-big", "pt_BR", ">>pob<<"),
        *(("classic", to, "") for to in (None, "de", "German")),
    ],
)
def test_a_language_may_be_a_code_or_a_name(imported, tmp_path, name, to, prefix):
    tokenizer = kformer.import_model(
        imported(name).parent / "checkpoint", tmp_path, to=to
    ).tokenizer
    assert tokenizer.decode(tokenizer.prefix) == prefix


@pytest.mark.parametrize(
    ("wanted", "codes", "expected"),
    [
        *(
            (wanted, "cmn yue cmn_Hant cmn_Hans", "cmn_Hans")
            for wanted in ("zh", "zh_CN", "Chinese")
        ),
        ("zh_TW", "cmn_Hans cmn cmn_Hant", "cmn_Hant"),
        (">>cmn<<", "cmn_Hans cmn", "cmn"),
        *(
            (wanted, "pt_BR pt_PT pt es", wanted.replace("-", "_"))
            for wanted in ("pt-BR", "pt_PT", "pt")
        ),
        ("tw", "aka_Latn twi_Latn", "twi_Latn"),
        ("ps", "eng_Latn pbt_Arab", "pbt_Arab"),
        ("pt_PT", "pob por", "por"),
        ("pt-BR", "por spa", "por"),
        *(
            (wanted, " ".join(checkpoints.NLLB_CODES), code)
            for wanted, code in (("ko", "kor_Hang"), ("sw", "swh_Latn"))
        ),
    ],
)
def test_the_language_token_is_the_one_that_a_user_means(wanted, codes, expected):
    assert choose_language(None, wanted, codes.split()) == expected


def test_a_multilingual_model_is_fixed_to_a_pair_and_nllb_names_its_licence(here, tmp_path):
    source = checkpoints.write("nllb", tmp_path / "checkpoint")
    (source / "README.md").unlink()
    assert "--languages en,sw" in here("import", source, "--out", tmp_path / "model")[2]
    status, _, err = here("import", source, "--out", tmp_path / "model", "--languages", "en,sw")
    assert not status and "non-commercial" in err and "'eng_Latn'" in err and "'swh_Latn'" in err
    translator = kformer.load(tmp_path / "model")
    assert (
        translator.languages == ("en", "sw")
        and "license: cc-by-nc-4.0" in (tmp_path / "model/README.md").read_text()
    )
    inputs, labels, _ = BatchStream(
        EncodedPairs(HELD_OUT[:1], translator.tokenizer), 99, 0, Layout()
    )[0]
    first = [
        translator.tokenizer.pieces[i]
        for i in (inputs["source"][0, 0], *inputs["target"][0, :2], labels[0, 0])
    ]
    assert first == ["eng_Latn", "<s>", "swh_Latn", "swh_Latn"]
