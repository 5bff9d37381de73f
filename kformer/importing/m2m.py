"""M2M-100 and NLLB. A source begins with its language's token, and the decoder starts from the target's."""

import re
from typing import Any

from pydantic import BaseModel

from kformer.config import START
from kformer.importing import bart
from kformer.importing.family import Plan, check_fit, choose_language, read_splitter
from kformer.importing.source import Source
from kformer.languages import Languages, language_of
from kformer.messages import KformerError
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
    theirs, listed = source.read("config.json", bart.Config), source.read("tokenizer_config.json", _Tokenizer, True)
    if listed.legacy_behaviour or listed.language_codes != "m2m100" or source.find("tokenization_small100.py"):
        raise KformerError(f"{source.name} has other language tokens than M2M-100 and NLLB; choose one of those.")
    if not (wanted.source and wanted.target):
        raise KformerError(f"{source.name} translates between many languages; choose two, as in --languages en,sw.")
    splitter = read_splitter(source, _SPLITTER)
    vocabulary, following = _vocabulary(source, splitter)
    added = {token.content: i for i, token in listed.added_tokens_decoder.items()}
    if not any(map(_LANGUAGE_TOKEN.fullmatch, added)):
        added = {token: len(vocabulary) + place for place, token in enumerate(following)}
    codes = {found[1] or found[2]: token for token in added if (found := _LANGUAGE_TOKEN.fullmatch(token))}
    is_nllb = not source.find("vocab.json")
    if not codes or (is_nllb and any(token.startswith("__") for token in codes.values())):
        raise source.lacking("neither M2M-100's vocab.json nor NLLB's list of languages")
    chosen = [codes[choose_language(source, language, list(codes), "--languages")] for language in wanted]

    ids = {token: i for token, i in vocabulary.items() if token not in (*_THEIR_SPECIALS, "")}
    ids |= {token: added[token] for token in chosen}
    tokens = [*SPECIAL_TOKENS, *ids]
    rows = [vocabulary["<pad>"], vocabulary["<unk>"], theirs.decoder_start_token_id, vocabulary["</s>"], *ids.values()]
    prefix, start = ([tokens.index(token)] for token in chosen)
    tokenizer = ImportedTokenizer.of([splitter.serialized_model_proto()] * 2, tokens, prefix, [START, *start])
    config = bart.model_config(source, theirs, len(tokens), norm="pre", positions="fairseq")
    decoding = bart.decoding(source, theirs)
    names, licence = bart.names(config), "cc-by-nc-4.0" if is_nllb else None
    languages = Languages(*map(language_of, wanted))
    return Plan(config, tokenizer, decoding, languages, rows, theirs.vocab_size, bart.EMBEDDINGS, names, licence)


def _vocabulary(source: Source, splitter: Any) -> tuple[dict[str, int], list[str]]:
    """The ids of the tokens, and the language tokens that follow those. NLLB's ids are its splitter's, plus one."""
    if source.find("vocab.json"):
        vocabulary = source.read("vocab.json", dict[str, int])
        check_fit(source, _SPLITTER, vocabulary if vocabulary.keys() >= {*_THEIR_SPECIALS} else ())
        return vocabulary, [f"__{code}__" for code in _M2M_LANGUAGES.split()]
    tokens = [*_THEIR_SPECIALS, *splitter.id_to_piece(list(range(3, len(splitter))))]
    following = source.read("special_tokens_map.json", _Tokenizer, True).additional_special_tokens or []
    return {token: i for i, token in enumerate(tokens)}, [x if isinstance(x, str) else x.content for x in following]
