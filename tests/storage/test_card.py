import json

import huggingface_hub

import kformer


def test_the_hubs_own_parser_reads_a_runs_card(trained):
    card = huggingface_hub.ModelCard.load(trained / "README.md").data
    validations = json.loads(max(trained.glob("checkpoints/step-*/state.json")).read_text())[
        "validations"
    ]
    assert card.pipeline_tag == "translation" and card["training_pairs"] > 1000
    assert card.eval_results[0].metric_value >= round(validations[0]["bleu"], 2) > 0


def test_a_card_has_the_languages_and_the_licence_but_no_local_path(imported):
    card = huggingface_hub.ModelCard.load(imported("t5") / "README.md")
    assert (card.data.language, card.data.license) == (
        ["en", "de"],
        "cc-by-4.0",
    ) and "checkpoint" not in card.content


def test_a_card_is_renewed_until_it_is_edited(translator, tmp_path):
    for target in ("fr", "pl"):
        kformer.save(translator.model, translator.tokenizer, tmp_path, languages=f"en,{target}")
        text = (tmp_path / "README.md").read_text()
        assert f"- {target}\n" in text
    (tmp_path / "README.md").write_text(edited := text.replace("A kformer", "Our"))
    kformer.save(translator.model, translator.tokenizer, tmp_path, languages="en,it")
    assert (tmp_path / "README.md").read_text() == edited


def test_a_shared_folder_is_imported_as_it_is(trained, tmp_path):
    assert (
        kformer.import_model(trained, tmp_path).model.config == kformer.load(trained).model.config
    )
    assert (tmp_path / "README.md").read_bytes() == (trained / "README.md").read_bytes()
