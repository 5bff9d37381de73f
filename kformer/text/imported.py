"""The vocabulary of an imported model, in which SentencePiece only splits text and a list of tokens gives the ids."""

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
"""These leave a token with one character for each that begins in it, spaces apart."""

SPLITTERS, _VOCABULARY = ("source.spm", "target.spm"), "vocabulary.json"


class ImportedTokenizer(Tokenizer):
    """Without byte fallback, what it lacks is the unknown token. Its splitters also normalise text (NFKC).

    Pieces are looked up by their text, since the list may hold a character that a splitter lacks, and the reverse.
    """

    unscored_ids = (
        PAD,
        START,
    )  # Marian's checkpoints gained this row after training, and never learnt to avoid it

    def __init__(self, proto: bytes) -> None:
        """`proto` is the content of a `tokenizer.model` file: here a zip archive, which `of` makes."""
        self.proto = proto
        try:
            with zipfile.ZipFile(io.BytesIO(proto)) as archive:
                self.splitters = [archive.read(name) for name in SPLITTERS]
                vocabulary = json.loads(archive.read(_VOCABULARY))
            self._tokens, self.prefix = vocabulary["pieces"], tuple(vocabulary["prefix"])
            self.start = tuple(vocabulary.get("start", [START]))
            self._processors = [
                sentencepiece.SentencePieceProcessor(model_proto=spm) for spm in self.splitters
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
        """From the SentencePiece models for sources and for targets, and the tokens by id."""
        own_start = {"start": list(start)} if len(start) > 1 else {}
        vocabulary = json.dumps(
            {"prefix": list(prefix), "pieces": list(tokens)} | own_start
        ).encode()
        with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
            for name, data in zip((*SPLITTERS, _VOCABULARY), (*splitters, vocabulary), strict=True):
                archive.writestr(
                    zipfile.ZipInfo(name), data
                )  # with no date, so that equal content gives equal bytes
        return cls(content.getvalue())

    def __len__(self) -> int:
        return len(self._tokens)

    def encode(self, text: str, *, target: bool = False) -> list[int]:
        return self._look_up(self._processors[target].encode(text, out_type=str))

    def encode_all(self, texts: list[str], *, target: bool = False) -> list[list[int]]:
        return [self._look_up(tokens) for tokens in self.split(texts, target)]

    def measure(self, text: str) -> tuple[list[int], list[int]]:
        tokens = self._processors[False].encode(text, out_type=str)
        return self._look_up(tokens), [len(replace(token, AS_CHARACTERS)) for token in tokens]

    def decode(self, ids: Iterable[int]) -> str:
        texts = ("⁇".encode() if i == UNKNOWN else self.texts[i] for i in map(int, ids))
        return b"".join(texts).decode(errors="replace").removeprefix(" ")

    def split(self, texts: list[str], target: bool) -> list[list[str]]:
        """Each text's tokens. A run of characters that the splitter lacks comes as one token."""
        return self._processors[target].encode(texts, out_type=str)

    def can_split_off(self, token: str, target: bool) -> bool:
        processor = self._processors[target]
        return processor.piece_to_id(token) != processor.unk_id()

    def rewrites(self, character: str, target: bool) -> bool:
        """Whether the splitter's normalisation changes it, as it does `…` to `...`."""
        return character not in "".join(self.split([character], target)[0])

    def with_tokens(self, tokens: Sequence[str]) -> "ImportedTokenizer":
        """A copy that also has these. Each is one of a splitter's own, or a character.

        A new character is as unlikely as any token, so that `Ä` does not break up a known `▁Änderung`. One that the
        splitter would rewrite is marked as user-defined, which SentencePiece leaves as written.
        """
        splitters = []
        for target in (False, True):
            processor = self._processors[target]
            lowest = min(processor.get_score(list(range(len(processor)))))
            new = [
                token
                for token in tokens
                if len(token) == 1 and not self.can_split_off(token, target)
            ]
            pieces = [
                Piece(c, lowest, Kind.USER_DEFINED if self.rewrites(c, target) else Kind.NORMAL)
                for c in new
            ]
            splitters.append(self.splitters[target] + pieces_proto(pieces))
        all_tokens = self._tokens + [token for token in tokens if token not in self.ids]
        return self.of(splitters, all_tokens, self.prefix, self.start)

    @property
    def pieces(self) -> list[str]:
        return list(self._tokens)

    @property
    def space_id(self) -> int:
        return self.ids.get(SPACE, UNKNOWN)

    @property
    def byte_ids(self) -> list[int]:
        ids = [self.ids.get(f"<0x{byte:02X}>", UNKNOWN) for byte in range(256)]
        return [] if UNKNOWN in ids else ids

    @property
    def unprintable_ids(self) -> list[int]:
        languages = [
            i
            for token, i in self.ids.items()
            if token[0] == ">" and LANGUAGE_TOKEN.fullmatch(token)
        ]
        return [
            *super().unprintable_ids,
            *languages,
            *((*self.prefix, *self.start[1:]) if self.start[1:] else ()),
        ]

    def is_unigram(self, target: bool) -> bool:
        """As opposed to byte-pair encoding, which has only one way to split a text."""
        try:
            return bool(self._processors[target].nbest_encode("a", nbest_size=1))
        except RuntimeError:
            return False

    def _look_up(self, tokens: list[str]) -> list[int]:
        return [self.ids.get(token, UNKNOWN) for token in tokens]


def checkpoint_languages(tokenizer: ImportedTokenizer, name: str) -> Languages:
    """What T5's prefix says, or else a language token and an OPUS-MT model's name."""
    prefix = tokenizer.decode(tokenizer.prefix)
    if task := regex.fullmatch(r"translate (.+) to (.+): *", prefix):
        return Languages(*map(language_of, task.groups()))
    named = regex.search(
        r"opus-mt-(?:tc-(?:bible-)?(?:big|base)-)?([\w+]+)-([\w+]+)(?![\w+-])", name
    )
    source, target = named.groups() if named else (None, None)
    token = LANGUAGE_TOKEN.fullmatch(prefix)
    return Languages(language_of(source), language_of(token[1] if token else target))


def open_tokenizer(proto: bytes) -> Tokenizer:
    """A `tokenizer.model` of either kind."""
    return ImportedTokenizer(proto) if proto.startswith(b"PK") else Tokenizer(proto)
