"""The tokenizer of an imported model.

SentencePiece only splits its text, with one *splitter* for sources and one for targets. A separate
list of tokens gives the ids.
"""

import io
import json
import zipfile
from collections.abc import Iterable, Sequence

import regex
import sentencepiece

from kformer.config import END, PAD, START, UNKNOWN
from kformer.support.languages import Languages, language_of
from kformer.support.messages import KformerError
from kformer.text.patterns import replace
from kformer.text.sentencepiece_proto import Kind, Piece, pieces_proto
from kformer.text.tokenizer import SPACE, Tokenizer

SPECIAL_TOKENS = ("<pad>", "<unk>", "<s>", "</s>")
"""The names of ids 0 to 3."""

LANGUAGE_TOKEN = regex.compile(r">>(.+)<<")
"""How a Marian model with several target languages is told which to write."""

AS_CHARACTERS = (("^<0x[89AB].>$", ""), ("^<0x..>$", "x"), (SPACE, ""))
"""The rules that reduce a token to one character for each that begins in it, spaces apart."""

SPLITTERS = ("source.spm", "target.spm")
_VOCABULARY = "vocabulary.json"


class ImportedTokenizer(Tokenizer):
    """Turns text into the ids of an imported model, and back.

    Without byte fallback, what it lacks is the unknown token. Its splitters also normalise text
    (NFKC). Pieces are looked up by their text, since the list may hold a character that a splitter
    lacks, and the reverse.

    `proto` is the content of a `tokenizer.model` file: here a zip archive, which `of` makes.
    """

    # Marian's checkpoints gained this embedding after training, and never learnt to avoid it.
    unscored_ids = (PAD, START)

    def __init__(self, proto: bytes) -> None:
        self.proto = proto
        try:
            with zipfile.ZipFile(io.BytesIO(proto)) as archive:
                self.splitters = [archive.read(name) for name in SPLITTERS]
                vocabulary = json.loads(archive.read(_VOCABULARY))
            self._tokens = vocabulary["pieces"]
            self.prefix = tuple(vocabulary["prefix"])
            self.start = tuple(vocabulary.get("start", [START]))
            self._processors = [
                sentencepiece.SentencePieceProcessor(model_proto=splitter)
                for splitter in self.splitters
            ]
        except (zipfile.BadZipFile, KeyError, ValueError, RuntimeError):
            raise KformerError(
                "These bytes are not an imported tokenizer; give a whole tokenizer.model."
            ) from None
        self.ids = {token: i for i, token in enumerate(self._tokens) if i > END}

    @classmethod
    def of(
        cls,
        splitters: Sequence[bytes],
        tokens: Sequence[str],
        prefix: Sequence[int],
        start: Sequence[int] = (START,),
    ) -> "ImportedTokenizer":
        """Make a tokenizer of the splitters for sources and for targets, and the tokens by id."""
        vocabulary: dict[str, list] = {"prefix": list(prefix), "pieces": list(tokens)}
        if len(start) > 1:
            vocabulary["start"] = list(start)
        files = dict(zip(SPLITTERS, splitters, strict=True))
        files[_VOCABULARY] = json.dumps(vocabulary).encode()

        content = io.BytesIO()
        with zipfile.ZipFile(content, "w") as archive:
            for name, data in files.items():
                undated = zipfile.ZipInfo(name)  # so that equal content gives equal bytes
                archive.writestr(undated, data)
        return cls(content.getvalue())

    def __len__(self) -> int:
        return len(self._tokens)

    def encode(self, text: str, *, target: bool = False) -> list[int]:
        """Return the ids of a source, or of a `target`, without `prefix`, START or END."""
        return self._look_up(self._splitter(target).encode(text, out_type=str))

    def encode_all(self, texts: list[str], *, target: bool = False) -> list[list[int]]:
        """Return the ids of each of many texts."""
        return [self._look_up(tokens) for tokens in self.split(texts, target)]

    def measure(self, text: str) -> tuple[list[int], list[int]]:
        """Return the ids of a source, and how many characters each stands for, spaces apart."""
        tokens = self._splitter(target=False).encode(text, out_type=str)
        widths = [len(replace(token, AS_CHARACTERS)) for token in tokens]
        return self._look_up(tokens), widths

    def decode(self, ids: Iterable[int]) -> str:
        """Return the text of `ids`, with `⁇` for the unknown token."""
        texts = ("⁇".encode() if i == UNKNOWN else self.texts[i] for i in map(int, ids))
        return b"".join(texts).decode(errors="replace").removeprefix(" ")

    def split(self, texts: list[str], target: bool) -> list[list[str]]:
        """Return each text's tokens. A run of characters that the splitter lacks is one token."""
        return self._splitter(target).encode(texts, out_type=str)

    def can_split_off(self, token: str, target: bool) -> bool:
        """Return whether the splitter for sources, or for targets, has this token."""
        splitter = self._splitter(target)
        return splitter.piece_to_id(token) != splitter.unk_id()

    def rewrites(self, character: str, target: bool) -> bool:
        """Return whether a splitter's normalisation changes a character, as `…` becomes `...`."""
        tokens = self.split([character], target)[0]
        return character not in "".join(tokens)

    def with_tokens(self, tokens: Sequence[str]) -> "ImportedTokenizer":
        """Return a copy that also has these tokens. Each is a splitter's own, or a character."""
        splitters = [self._splitter_with_characters(tokens, target) for target in (False, True)]
        new_tokens = [token for token in tokens if token not in self.ids]
        return self.of(splitters, self._tokens + new_tokens, self.prefix, self.start)

    @property
    def pieces(self) -> list[str]:
        """Every token, by id."""
        return list(self._tokens)

    @property
    def space_id(self) -> int:
        """The id of a bare space, or UNKNOWN if it has none."""
        return self.ids.get(SPACE, UNKNOWN)

    @property
    def byte_ids(self) -> list[int]:
        """The id of each of the 256 bytes, or none unless all have one."""
        ids = [self.ids.get(f"<0x{byte:02X}>", UNKNOWN) for byte in range(256)]
        return [] if UNKNOWN in ids else ids

    @property
    def unprintable_ids(self) -> list[int]:
        """The ids that clean text never holds, among them those that choose a language."""
        ids = super().unprintable_ids
        for token, token_id in self.ids.items():
            if token[0] == ">" and LANGUAGE_TOKEN.fullmatch(token):
                ids.append(token_id)
        if len(self.start) > 1:  # a multilingual model, which is told both languages
            ids += self.prefix
            ids += self.start[1:]
        return ids

    def is_unigram(self, target: bool) -> bool:
        """Return whether a splitter is a unigram model.

        Otherwise it is a byte-pair encoding, which has only one way to split a text.
        """
        try:
            return bool(self._splitter(target).nbest_encode("a", nbest_size=1))
        except RuntimeError:
            return False

    def _splitter(self, target: bool) -> sentencepiece.SentencePieceProcessor:
        return self._processors[target]

    def _splitter_with_characters(self, tokens: Sequence[str], target: bool) -> bytes:
        """Return a splitter's model, with those of the tokens added that are characters it lacks.

        A new character is as unlikely as any token, so that `Ä` does not break up a known
        `▁Änderung`. One that the splitter would rewrite is marked as user-defined, which
        SentencePiece leaves as written.
        """
        splitter = self._splitter(target)
        all_ids = list(range(len(splitter)))
        lowest_score = min(splitter.get_score(all_ids))
        pieces = []
        for token in tokens:
            if len(token) == 1 and not self.can_split_off(token, target):
                kind = Kind.USER_DEFINED if self.rewrites(token, target) else Kind.NORMAL
                pieces.append(Piece(token, lowest_score, kind))
        return self.splitters[target] + pieces_proto(pieces)

    def _look_up(self, tokens: list[str]) -> list[int]:
        return [self.ids.get(token, UNKNOWN) for token in tokens]


def checkpoint_languages(tokenizer: ImportedTokenizer, name: str) -> Languages:
    """Return the languages of a checkpoint, as far as its prefix or its name shows them.

    T5's prefix says both. An OPUS-MT model's name does too, but a language token overrules its
    target.
    """
    prefix = tokenizer.decode(tokenizer.prefix)
    task = regex.fullmatch(r"translate (.+) to (.+): *", prefix)
    if task:
        return Languages(language_of(task[1]), language_of(task[2]))
    opus_name = r"opus-mt-(?:tc-(?:bible-)?(?:big|base)-)?([\w+]+)-([\w+]+)(?![\w+-])"
    named = regex.search(opus_name, name)
    source, target = named.groups() if named else (None, None)
    token = LANGUAGE_TOKEN.fullmatch(prefix)
    if token:
        target = token[1]
    return Languages(language_of(source), language_of(target))


def open_tokenizer(proto: bytes) -> Tokenizer:
    """Return the tokenizer in the bytes of a `tokenizer.model`, whether imported or trained."""
    is_zip_archive = proto.startswith(b"PK")
    return ImportedTokenizer(proto) if is_zip_archive else Tokenizer(proto)
