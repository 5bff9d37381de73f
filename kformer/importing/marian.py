"""Planning the import of Marian, as transformers stores it.

These are the OPUS-MT models: classic, "tc-big" and "tc-bible-big".
"""

from pydantic import BaseModel

from kformer.importing import bart
from kformer.importing.family import Plan, check_vocabulary, read_splitter
from kformer.importing.language_codes import choose_language
from kformer.importing.source import Source
from kformer.support.languages import Languages, language_of
from kformer.support.messages import KformerError
from kformer.text.imported import (
    LANGUAGE_TOKEN,
    SPECIAL_TOKENS,
    SPLITTERS,
    ImportedTokenizer,
    checkpoint_languages,
)


class _TokenizerConfig(BaseModel):
    """What kformer reads of `tokenizer_config.json`."""

    source_lang: str | None = None
    target_lang: str | None = None


def plan(source: Source, wanted: Languages) -> Plan:
    """Plan the import. Our special tokens come first, and the others keep their order."""
    theirs = source.read("config.json", bart.Config)
    vocabulary = source.read("vocab.json", dict[str, int])
    if not all(token in vocabulary for token in ("<pad>", "<unk>", "</s>")):
        raise KformerError(
            f"{source.name} has a vocab.json without <pad>, <unk> and </s>; "
            "give the model's own file."
        )
    ordinary = [token for token in vocabulary if token and token not in SPECIAL_TOKENS]
    ordinary.sort(key=lambda token: vocabulary[token])
    ordinary_ids = [vocabulary[token] for token in ordinary]
    tokens = [*SPECIAL_TOKENS, *ordinary]
    config = bart.model_config(
        source, theirs, len(tokens), positions="sines_first", output_bias=True
    )

    for file in SPLITTERS:
        check_vocabulary(source, file, vocabulary)
    splitters = [read_splitter(source, file).serialized_model_proto() for file in SPLITTERS]
    prefix = _language_prefix(source, wanted.target, tokens)
    tokenizer = ImportedTokenizer.of(splitters, tokens, prefix)
    return Plan(
        config=config,
        tokenizer=tokenizer,
        decoding=bart.decoding(source, theirs),
        languages=_languages(source, tokenizer),
        their_ids=[*bart.special_ids(theirs, vocabulary), *ordinary_ids],
        their_vocab_size=theirs.vocab_size,
        embedding_names=bart.EMBEDDINGS,
        layer_names=bart.layer_names(config),
    )


def _language_prefix(source: Source, to: str | None, tokens: list[str]) -> list[int]:
    """Return the id of the token, such as `>>deu<<`, that asks for a target language, as a list.

    A model with one target language has no such token.
    """
    id_by_code = {}
    for i, token in enumerate(tokens):
        match = LANGUAGE_TOKEN.fullmatch(token)
        if match:
            id_by_code[match[1]] = i
    if not id_by_code:
        return []
    code = choose_language(source, to, list(id_by_code))
    return [id_by_code[code]]


def _languages(source: Source, tokenizer: ImportedTokenizer) -> Languages:
    """Return the languages that the checkpoint shows.

    A language token outranks the tokenizer's settings, and those outrank the model's name.
    """
    settings = source.read("tokenizer_config.json", _TokenizerConfig, optional=True)
    target = None if tokenizer.prefix else language_of(settings.target_lang)
    from_settings = Languages(language_of(settings.source_lang), target)
    return from_settings.filled_from(checkpoint_languages(tokenizer, source.name))
