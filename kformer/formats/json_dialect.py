"""What a JSON file of messages shows, as a whole, about how its app reads it."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from kformer.formats.file_names import format_suffix, stem_of
from kformer.formats.json_tree import Value
from kformer.support.languages import language_of

_ICU = re.compile(r"\{\s*+\w++\s*+,\s*+(?:plural|select)")
_COUNT = re.compile(r"\{\{-?\s*+count\b")
_PLURAL_KEY = re.compile(r"(?s)(?P<base>.*)(?<!_ordinal)_(?:one|two|few|many|other)")
_OF_AN_EXTENSION = {"message", "description", "placeholders"}
_LANGUAGE_TAG = re.compile(r"[a-z]{2,3}(?:[-_][A-Za-z0-9]{2,8})*+")


class PluralKeys(NamedTuple):
    """The keys of one of i18next's plural messages."""

    base: str
    singular: str
    general: str  # `base_other`, or in older files `base_plural`

    @property
    def are_numbered(self) -> bool:
        """Whether a language with several forms has keys such as `base_0`, and not `base_few`."""
        return self.general.endswith("_plural")


@dataclass(frozen=True)
class Dialect:
    """How to read one file. With none of these, every string is a plain message."""

    is_arb: bool = False
    is_angular: bool = False  # `{"locale": "en-US", "translations": {…}}`
    is_icu: bool = False
    has_plural_keys: bool = False
    message_key: str | None = None  # in each entry, whose other keys only describe the message

    @classmethod
    def of(cls, root: Value, path: Path) -> "Dialect":
        """Return the dialect that a source file shows."""
        if format_suffix(path) == ".arb":
            return cls(is_arb=True, is_icu=True)
        strings = [value for value in root.walk() if value.string]
        return cls(
            is_angular=_is_angulars(root),
            is_icu=any(_ICU.search(value.string) for value in strings),
            has_plural_keys=any(_is_counted_plural(value) for value in strings),
            message_key=message_key_of(root, path),
        )

    def findings(self) -> list[str]:
        """Return a line for the summary about each thing that was found."""
        lines = []
        if self.is_icu and not self.is_arb:
            lines.append("found ICU messages")
        if self.has_plural_keys:
            lines.append("found i18next's plural keys")
        if self.is_angular:
            lines.append("found Angular's translations, so 'locale' gives each file's language")
        if self.message_key:
            users = "a browser extension or Docusaurus"
            if self.message_key == "defaultMessage":
                users = "FormatJS"
            lines.append(
                f"found entries as in {users}, so only each {self.message_key!r} is translated"
            )
        return lines

    def stated_language(self, root: Value) -> str | None:
        """Return the language that a source or a translation of this dialect states."""
        return language_of(root.string_at("locale" if self.is_angular else "@@locale"))

    def is_metadata(self, value: Value) -> bool:
        """Return whether a value is Angular's locale or a note of ARB's, which is not copied."""
        if self.is_angular:
            return value.key == "locale" and value.path() == ("locale",)
        return self.is_arb and str(value.key).startswith("@")

    def only_describes(self, value: Value) -> bool:
        """Return whether a value stands beside its entry's message, and is copied as it is."""
        entry = value.parent
        is_in_entry = entry is not None and entry.parent is not None and entry.parent.parent is None
        return self.message_key is not None and is_in_entry and value.key != self.message_key

    def plural_keys(self, value: Value) -> PluralKeys | None:
        """Return the keys of the plural message that this string is one form of, if it is."""
        return _plural_keys(value) if self.has_plural_keys else None


def counts(text: str) -> bool:
    """Return whether a text has i18next's `{{count}}`, the number that chooses a plural form."""
    return bool(_COUNT.search(text))


def _is_angulars(root: Value) -> bool:
    """Return whether a file is only a language's code and an object of messages."""
    if root.members.keys() != {"locale", "translations"}:
        return False
    locale = root.string_at("locale")
    is_code = bool(_LANGUAGE_TAG.fullmatch(locale) and language_of(locale))
    return is_code and root.members["translations"].kind == "object"


def message_key_of(root: Value, path: Path) -> str | None:
    """Return the key under which every entry of a file has its message, if the file shows one."""
    entries = root.members.values()
    if not entries:
        return None
    if all(entry.string_at("defaultMessage") for entry in entries):
        return "defaultMessage"
    if not all("message" in entry.members for entry in entries):
        return None
    is_named_so = stem_of(path) == "messages"  # as every browser demands
    has_nothing_else = all(entry.members.keys() <= _OF_AN_EXTENSION for entry in entries)
    return "message" if is_named_so or has_nothing_else else None


def _is_counted_plural(value: Value) -> bool:
    return counts(value.string) and _plural_keys(value) is not None


def _plural_keys(value: Value) -> PluralKeys | None:
    siblings = value.parent
    if siblings is None or not isinstance(value.key, str):
        return None

    base = value.key.removesuffix("_plural")
    if siblings.string_at(base) and siblings.string_at(f"{base}_plural"):
        return PluralKeys(base, base, f"{base}_plural")

    found = _PLURAL_KEY.fullmatch(value.key)
    if found is None:
        return None
    base = found["base"]
    keys = PluralKeys(base, f"{base}_one", f"{base}_other")
    general = siblings.string_at(keys.general)
    has_two_forms = keys.singular in siblings.members and f"{base}_two" not in siblings.members
    is_plural = counts(general) or (bool(general) and has_two_forms)
    return keys if is_plural else None
