"""A catalogue as a file: its entries, and edits to them that leave every other byte as it was."""

import re
from collections.abc import Iterator, Mapping

from babel.messages.pofile import normalize

from kformer.corpus import po_header
from kformer.corpus.po_syntax import Entry, has_stray_bytes, read_entries, unescaped
from kformer.documents.source import Edit, Source
from kformer.messages import KformerError

# An escaped backslash, or escapes for bytes beyond ASCII. One character's bytes may be spread over two strings.
_HIGH_BYTE = r"\\(?:[23][0-7]{2}|x[89A-Fa-f][0-9A-Fa-f])"
_HIGH_BYTES = re.compile(rf'(?m)^[ \t]*#(?![~|])[^\r\n]*|\\\\|({_HIGH_BYTE}(?:(?:"\s*")?{_HIGH_BYTE})*)')


class PoFile:
    def __init__(self, source: Source) -> None:
        self.source, self._codec = source, "utf-8" if source.codec.startswith("utf") else source.codec
        entries = list(read_entries(map(str.__add__, source.lines, source.ends), self._codec, source.notes))
        if not entries:
            raise KformerError(f"There are no gettext entries in {source.notes.name}; check that it is the right file.")
        self._header = next((entry for entry in entries if entry.is_header), None)
        self.header = self._header.forms[0] if self._header else ""
        self.entries = [entry for entry in entries if entry.source and not entry.is_obsolete]
        self.languages = po_header.languages(self.header)

    def filled(self, entry: Entry, forms: list[str]) -> Iterator[Edit]:
        """The edits that make `forms` the translation, and mark it fuzzy. A form that was there stays as written."""
        text, end, old = self.source.text, self.source.line_end(entry.line - 1), entry.fields[-len(entry.forms) :]
        start, flags = next(((at, line) for at, line in entry.comments[::-1] if line.startswith("#,")), (0, ""))
        if not flags:
            start = next((at for at, line in entry.comments if line.startswith("#|")), entry.fields[0].start)
            yield Edit(start, start, f"#, fuzzy{end}")
        elif not re.search(r"\bfuzzy\b", flags):
            yield Edit(start, start + len(flags), flags.replace("#,", "#, fuzzy,", 1).rstrip(", "))
        written = [
            text[old[n].start : old[n].stop]
            if n < len(old) and entry.forms[n]
            else f"msgstr{'' if entry.plural is None else [n]} {_quoted(form, entry).replace(chr(10), end)}"
            for n, form in enumerate(forms)
        ]
        yield Edit(old[0].start, old[-1].stop, end.join(written))

    def encoded(self, edits: list[Edit], fields: Mapping[str, str]) -> bytes:
        """The new file, with these `fields` in its header: in its own charset if that will do, and else in UTF-8."""
        source, codec = self.source, self._codec
        if not edits:
            return source.text.encode(source.codec)
        if source.has_bom:
            source.notes.remark("left out the byte-order mark, which msgfmt rejects")
        text = source.edited([*self._header_with(fields), *edits])
        if po_header.declares(self.header, codec) and text.encode(codec, "replace").decode(codec) == text:
            return text.encode(codec)
        if text.isascii() and not po_header.field(self.header, "Content-Type") and self._header_with(fields) == []:
            return text.encode()
        source.notes.remark("wrote UTF-8, and set the header's charset to it")
        header = self._header_with({**fields, "Content-Type": "text/plain; charset=UTF-8"})
        return self._for_utf8(source.edited([*header, *edits])).encode()

    def _header_with(self, fields: Mapping[str, str]) -> list[Edit]:
        """Each field is replaced where it stands, or added at the end."""
        if not fields:
            return []
        place, end = self._header and self._header.fields[-1], self.source.line_end(0)
        text = self.source.text[place.start : place.stop] if place else 'msgstr ""'
        lacks_newline = self.header[-1:] not in "\n"
        for name, value in fields.items():
            pattern = rf'(?i)(?:(?<=")|(?<=\\n)){name}:(?:[^\\"]|\\[^n]|"\s*")*'
            text, found = re.subn(pattern, f"{name}: {value}", text, count=1)
            if not found:
                text, lacks_newline = text[:-1] + "\\n" * lacks_newline + f'"{end}"{name}: {value}\\n"', False
        return [Edit(place.start, place.stop, text) if place else Edit(0, 0, f'msgid ""{end}{text}{end}{end}')]

    def _for_utf8(self, text: str) -> str:
        """Escapes are bytes of the old charset, so they become the characters that they stood for."""

        def converted(found: re.Match[str]) -> str:
            characters = unescaped(re.split(r'"\s*"', found[1] or ""), self._codec)
            if has_stray_bytes(characters) or re.search("[\x80-\x9f]", characters):
                raise self._uncertain(f"the escape {found[0][:16]}")
            return characters if found[1] and self._codec != "utf-8" else found[0]

        if self._codec != "utf-8" and (control := re.search("[\x80-\x9f]", text)):  # as Windows's quotes in Latin-1
            raise self._uncertain(f"the byte {control[0].encode(self._codec)!r}")
        return _HIGH_BYTES.sub(converted, text)

    def _uncertain(self, what: str) -> KformerError:
        return KformerError(
            f"{self.source.notes.name} must change to UTF-8 to hold its translations, but {what} is no character in "
            f"{self._codec}; name the file's real encoding with --encoding, such as cp1252."
        )


def _quoted(text: str, entry: Entry) -> str:
    return normalize(text, width=0 if "no-wrap" in entry.flags else 78)
