"""Planning the import of M2M-100 and NLLB.

A source begins with its language's token, and the decoder starts from the target's.
"""

import re

from pydantic import BaseModel
from sentencepiece import SentencePieceProcessor

from kformer.config import START
from kformer.importing import bart
from kformer.importing.family import Plan, check_vocabulary, read_splitter
from kformer.importing.language_codes import choose_language
from kformer.importing.source import Source
from kformer.importing.tokenizer_json import TOKENIZER_JSON, read_added_tokens, rebuild_splitter
from kformer.support.languages import Languages, language_of
from kformer.support.messages import KformerError
from kformer.text.imported import SPECIAL_TOKENS, ImportedTokenizer

_SPLITTER = "sentencepiece.bpe.model"
_THEIR_SPECIALS = ("<s>", "<pad>", "</s>", "<unk>")
_NLLB_LICENCE = "cc-by-nc-4.0"

_M2M_TOKEN = "__(?P<m2m>[a-z_]+)__"  # such as `__de__`
_NLLB_TOKEN = "(?P<nllb>[a-z]{3}_[A-Z][a-z]{3})"  # such as `deu_Latn`
_LANGUAGE_TOKEN = re.compile(f"{_M2M_TOKEN}|{_NLLB_TOKEN}")

# M2M-100's files do not list these. Their ids follow the vocabulary's, in this order.
_M2M_LANGUAGES = (
    "af am ar ast az ba be bg bn br bs ca ceb cs cy da de el en es et fa ff fi fr fy ga gd gl gu "
    "ha he hi hr ht hu hy id ig ilo is it ja jv ka kk km kn ko lb lg ln lo lt lv mg mk ml mn mr "
    "ms my ne nl no ns oc or pa pl ps pt ro ru sd si sk sl so sq sr ss su sv sw ta th tl tn tr "
    "uk ur uz vi wo xh yi yo zh zu"
)


class _Token(BaseModel):
    content: str


class _TokenizerConfig(BaseModel):
    """What kformer reads of `tokenizer_config.json` and of `special_tokens_map.json`."""

    added_tokens_decoder: dict[int, _Token] = {}
    additional_special_tokens: list[_Token | str] | None = None
    legacy_behaviour: bool = False
    language_codes: str = "m2m100"


def plan(source: Source, wanted: Languages) -> Plan:
    """Plan the import. The folder is for one pair of languages, so it has only their two tokens."""
    theirs = source.read("config.json", bart.Config)
    tokenizer_config = source.read("tokenizer_config.json", _TokenizerConfig, optional=True)
    _refuse_other_language_tokens(source, tokenizer_config)
    if not (wanted.source and wanted.target):
        raise KformerError(
            f"{source.name} translates between many languages; choose two, as in --languages en,sw."
        )

    is_nllb = not source.find("vocab.json")
    read_vocabulary = _read_nllb_vocabulary if is_nllb else _read_m2m_vocabulary
    splitter, vocabulary = read_vocabulary(source)
    added = _added_tokens(source, tokenizer_config, len(vocabulary), is_nllb)
    source_token, target_token = _choose_language_tokens(source, added, wanted, is_nllb)

    kept = {token: i for token, i in vocabulary.items() if token and token not in _THEIR_SPECIALS}
    kept[source_token] = added[source_token]
    kept[target_token] = added[target_token]
    tokens = [*SPECIAL_TOKENS, *kept]
    tokenizer = ImportedTokenizer.of(
        [splitter.serialized_model_proto()] * 2,
        tokens,
        prefix=[tokens.index(source_token)],
        start=[START, tokens.index(target_token)],
    )
    config = bart.model_config(source, theirs, len(tokens), norm="pre", positions="fairseq")
    return Plan(
        config=config,
        tokenizer=tokenizer,
        decoding=bart.decoding(source, theirs),
        languages=Languages(language_of(wanted.source), language_of(wanted.target)),
        their_ids=[*bart.special_ids(theirs, vocabulary), *kept.values()],
        their_vocab_size=theirs.vocab_size,
        embedding_names=bart.EMBEDDINGS,
        layer_names=bart.layer_names(config),
        license=_NLLB_LICENCE if is_nllb else None,
    )


def _refuse_other_language_tokens(source: Source, tokenizer_config: _TokenizerConfig) -> None:
    """Refuse a relative, such as SMaLL-100, that names or places its language tokens otherwise."""
    if (
        tokenizer_config.legacy_behaviour
        or tokenizer_config.language_codes != "m2m100"
        or source.find("tokenization_small100.py")
    ):
        raise KformerError(
            f"{source.name} has other language tokens than M2M-100 and NLLB; choose one of those."
        )


def _read_m2m_vocabulary(source: Source) -> tuple[SentencePieceProcessor, dict[str, int]]:
    """Return M2M-100's splitter, and the checkpoint's id for each token."""
    splitter = read_splitter(source, _SPLITTER)
    vocabulary = source.read("vocab.json", dict[str, int])
    usable = vocabulary if _has_special_tokens(vocabulary) else {}
    check_vocabulary(source, _SPLITTER, usable)
    return splitter, vocabulary


def _read_nllb_vocabulary(source: Source) -> tuple[SentencePieceProcessor, dict[str, int]]:
    """Return NLLB's splitter, and the checkpoint's id for each token but the added ones."""
    if source.find(_SPLITTER):
        splitter = read_splitter(source, _SPLITTER)
        # The splitter has only three special tokens, with no <pad>, so its ids are one too low.
        ordinary = splitter.id_to_piece(list(range(3, len(splitter))))
        return splitter, {token: i for i, token in enumerate([*_THEIR_SPECIALS, *ordinary])}

    splitter = rebuild_splitter(source, _SPLITTER)
    tokens = splitter.id_to_piece(list(range(len(splitter))))
    vocabulary = {
        token: i
        for i, token in enumerate(tokens)
        if token in _THEIR_SPECIALS or not splitter.is_control(i)
    }
    if not _has_special_tokens(vocabulary):
        raise source.lacking(f"a {TOKENIZER_JSON} that lacks one of {', '.join(_THEIR_SPECIALS)}")
    return splitter, vocabulary


def _has_special_tokens(vocabulary: dict[str, int]) -> bool:
    return all(token in vocabulary for token in _THEIR_SPECIALS)


def _added_tokens(
    source: Source, tokenizer_config: _TokenizerConfig, first_id: int, is_nllb: bool
) -> dict[str, int]:
    """Return the ids of the tokens that follow the vocabulary.

    Where they are listed depends on who saved them.
    """
    added = {token.content: i for i, token in tokenizer_config.added_tokens_decoder.items()}
    if any(_LANGUAGE_TOKEN.fullmatch(token) for token in added):
        return added
    if not is_nllb:
        return {f"__{code}__": i for i, code in enumerate(_M2M_LANGUAGES.split(), first_id)}

    special_tokens = source.read("special_tokens_map.json", _TokenizerConfig, optional=True)
    following = special_tokens.additional_special_tokens
    if not following or not source.find(_SPLITTER):
        return read_added_tokens(source)
    names = (token if isinstance(token, str) else token.content for token in following)
    return {name: i for i, name in enumerate(names, first_id)}


def _choose_language_tokens(
    source: Source, added: dict[str, int], wanted: Languages, is_nllb: bool
) -> list[str]:
    """Return the added tokens that stand for the wanted source and target languages."""
    by_code = {}
    for token in added:
        match = _LANGUAGE_TOKEN.fullmatch(token)
        if match:
            by_code[match["m2m"] or match["nllb"]] = token
    has_m2m_tokens = any(token.startswith("__") for token in by_code.values())
    if not by_code or (is_nllb and has_m2m_tokens):
        raise source.lacking("neither M2M-100's vocab.json nor NLLB's list of languages")
    codes = [choose_language(source, name, list(by_code), "--languages") for name in wanted]
    return [by_code[code] for code in codes]
