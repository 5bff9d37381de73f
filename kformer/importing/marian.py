"""Marian, as transformers stores it: the OPUS-MT models, classic, "tc-big" and "tc-bible-big"."""

from pydantic import BaseModel

from kformer.importing import bart
from kformer.importing.family import Plan, check_fit, choose_language, read_splitter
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


class _Languages(BaseModel):
    source_lang: str | None = None
    target_lang: str | None = None


def plan(source: Source, wanted: Languages) -> Plan:
    theirs, vocabulary = (
        source.read("config.json", bart.Config),
        source.read("vocab.json", dict[str, int]),
    )
    if not vocabulary.keys() >= {"<pad>", "<unk>", "</s>"}:
        raise KformerError(
            f"{source.name} has a vocab.json without <pad>, <unk> and </s>; give the model's own file."
        )
    ordinary = sorted(
        (x for x in vocabulary if x and x not in SPECIAL_TOKENS), key=vocabulary.__getitem__
    )
    tokens = [*SPECIAL_TOKENS, *ordinary]
    config = bart.model_config(
        source, theirs, len(tokens), positions="sines_first", output_bias=True
    )
    for file in SPLITTERS:
        check_fit(source, file, vocabulary)
    splitters = [read_splitter(source, file).serialized_model_proto() for file in SPLITTERS]
    tokenizer = ImportedTokenizer.of(
        splitters, tokens, _language_token(source, wanted.target, tokens)
    )
    rows = [
        vocabulary["<pad>"],
        vocabulary["<unk>"],
        theirs.decoder_start_token_id,
        vocabulary["</s>"],
    ]
    rows += [vocabulary[token] for token in ordinary]
    decoding, languages = bart.decoding(source, theirs), _languages(source, tokenizer)
    return Plan(
        config,
        tokenizer,
        decoding,
        languages,
        rows,
        theirs.vocab_size,
        bart.EMBEDDINGS,
        bart.names(config),
    )


def _language_token(source: Source, to: str | None, tokens: list[str]) -> list[int]:
    """A model with one target language has no such token."""
    targets = {
        match[1]: i for i, token in enumerate(tokens) if (match := LANGUAGE_TOKEN.fullmatch(token))
    }
    return [targets[choose_language(source, to, list(targets))]] if targets else []


def _languages(source: Source, tokenizer: ImportedTokenizer) -> Languages:
    """A language token outranks the tokenizer's settings, and those outrank the model's name."""
    listed = source.read("tokenizer_config.json", _Languages, optional=True)
    target = None if tokenizer.prefix else language_of(listed.target_lang)
    return Languages(language_of(listed.source_lang), target).filled_from(
        checkpoint_languages(tokenizer, source.name)
    )
