"""M2M-100 and NLLB. A source begins with its language's token, and the decoder starts from the target's."""

import re

from pydantic import BaseModel
from sentencepiece import SentencePieceProcessor

from kformer.config import START
from kformer.importing import bart
from kformer.importing.family import Plan, check_fit, choose_language, read_splitter
from kformer.importing.source import Source
from kformer.importing.tokenizer_json import TOKENIZER_JSON, read_added_tokens, rebuild_splitter
from kformer.support.languages import Languages, language_of
from kformer.support.messages import KformerError
from kformer.text.imported import SPECIAL_TOKENS, ImportedTokenizer

_SPLITTER = "sentencepiece.bpe.model"
_THEIR_SPECIALS = ("<s>", "<pad>", "</s>", "<unk>")
_LANGUAGE_TOKEN = re.compile("__([a-z_]+)__|([a-z]{3}_[A-Z][a-z]{3})")
# M2M-100's files do not list these. Their ids follow the vocabulary's, in this order.
_M2M_LANGUAGES = (
    "af am ar ast az ba be bg bn br bs ca ceb cs cy da de el en es et fa ff fi fr fy ga gd gl gu ha he hi hr ht hu hy "
    "id ig ilo is it ja jv ka kk km kn ko lb lg ln lo lt lv mg mk ml mn mr ms my ne nl no ns oc or pa pl ps pt ro ru "
    "sd si sk sl so sq sr ss su sv sw ta th tl tn tr uk ur uz vi wo xh yi yo zh zu"
)


class _Token(BaseModel):
    content: str


class _Tokenizer(BaseModel):
    added_tokens_decoder: dict[int, _Token] = {}
    additional_special_tokens: list[_Token | str] | None = None
    legacy_behaviour: bool = False
    language_codes: str = "m2m100"


def plan(source: Source, wanted: Languages) -> Plan:
    """The folder is for one pair of languages, so it has only their two tokens."""
    theirs, listed = (
        source.read("config.json", bart.Config),
        source.read("tokenizer_config.json", _Tokenizer, True),
    )
    if (
        listed.legacy_behaviour
        or listed.language_codes != "m2m100"
        or source.find("tokenization_small100.py")
    ):
        raise KformerError(
            f"{source.name} has other language tokens than M2M-100 and NLLB; choose one of those."
        )
    if not (wanted.source and wanted.target):
        raise KformerError(
            f"{source.name} translates between many languages; choose two, as in --languages en,sw."
        )
    is_nllb = not source.find("vocab.json")
    splitter, vocabulary = (
        _read_nllb_vocabulary(source) if is_nllb else _read_m2m_vocabulary(source)
    )
    added = _added_tokens(source, listed, len(vocabulary), is_nllb)
    codes = {
        found[1] or found[2]: token
        for token in added
        if (found := _LANGUAGE_TOKEN.fullmatch(token))
    }
    if not codes or (is_nllb and any(token.startswith("__") for token in codes.values())):
        raise source.lacking("neither M2M-100's vocab.json nor NLLB's list of languages")
    chosen = [
        codes[choose_language(source, language, list(codes), "--languages")] for language in wanted
    ]

    ids = {token: i for token, i in vocabulary.items() if token not in (*_THEIR_SPECIALS, "")}
    ids |= {token: added[token] for token in chosen}
    tokens = [*SPECIAL_TOKENS, *ids]
    rows = [
        vocabulary["<pad>"],
        vocabulary["<unk>"],
        theirs.decoder_start_token_id,
        vocabulary["</s>"],
        *ids.values(),
    ]
    prefix, start = ([tokens.index(token)] for token in chosen)
    tokenizer = ImportedTokenizer.of(
        [splitter.serialized_model_proto()] * 2, tokens, prefix, [START, *start]
    )
    config = bart.model_config(source, theirs, len(tokens), norm="pre", positions="fairseq")
    decoding = bart.decoding(source, theirs)
    names, licence = bart.names(config), "cc-by-nc-4.0" if is_nllb else None
    languages = Languages(*map(language_of, wanted))
    return Plan(
        config,
        tokenizer,
        decoding,
        languages,
        rows,
        theirs.vocab_size,
        bart.EMBEDDINGS,
        names,
        licence,
    )


def _read_m2m_vocabulary(source: Source) -> tuple[SentencePieceProcessor, dict[str, int]]:
    """Return M2M-100's splitter, and the checkpoint's id for each token."""
    splitter = read_splitter(source, _SPLITTER)
    vocabulary = source.read("vocab.json", dict[str, int])
    check_fit(source, _SPLITTER, vocabulary if vocabulary.keys() >= {*_THEIR_SPECIALS} else ())
    return splitter, vocabulary


def _read_nllb_vocabulary(source: Source) -> tuple[SentencePieceProcessor, dict[str, int]]:
    """Return NLLB's splitter, and the checkpoint's id for each token but the added ones."""
    if source.find(_SPLITTER):
        splitter = read_splitter(source, _SPLITTER)
        ordinary = splitter.id_to_piece(
            list(range(3, len(splitter)))
        )  # it has no <pad>, so its ids are one too low
        return splitter, {token: i for i, token in enumerate([*_THEIR_SPECIALS, *ordinary])}

    splitter = rebuild_splitter(source, _SPLITTER)
    tokens = enumerate(splitter.id_to_piece(list(range(len(splitter)))))
    vocabulary = {
        token: i for i, token in tokens if token in _THEIR_SPECIALS or not splitter.is_control(i)
    }
    if not vocabulary.keys() >= {*_THEIR_SPECIALS}:
        raise source.lacking(f"a {TOKENIZER_JSON} that lacks one of {', '.join(_THEIR_SPECIALS)}")
    return splitter, vocabulary


def _added_tokens(
    source: Source, listed: _Tokenizer, first_id: int, is_nllb: bool
) -> dict[str, int]:
    """Return the ids of the tokens that follow the vocabulary. Where they are listed depends on who saved them."""
    added = {token.content: i for i, token in listed.added_tokens_decoder.items()}
    if any(map(_LANGUAGE_TOKEN.fullmatch, added)):
        return added
    if not is_nllb:
        return {f"__{code}__": i for i, code in enumerate(_M2M_LANGUAGES.split(), first_id)}

    following = source.read("special_tokens_map.json", _Tokenizer, True).additional_special_tokens
    if not following or not source.find(_SPLITTER):
        return read_added_tokens(source)
    names = (token if isinstance(token, str) else token.content for token in following)
    return {name: i for i, name in enumerate(names, first_id)}
