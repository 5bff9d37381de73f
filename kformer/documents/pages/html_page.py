"""An HTML page as a document. Only its prose and its language change."""

import bisect
import re
from collections.abc import Mapping, Sequence
from typing import Any

from kformer.documents.pages.front_matter import FrontMatter
from kformer.documents.pages.html_passages import HtmlPassage, Reader
from kformer.documents.pages.passages import Passage, left_out, reports
from kformer.documents.pages.templates import Foreign, find_foreign, masked
from kformer.formats.document import Edit, Filled, Original
from kformer.support.languages import Languages

_HEAD = 4096  # characters, in which a page names its encoding
_ENCODING = re.compile(r"""(?i)<(?:meta[^<>]*charset|\?xml[^<>]*encoding)\s*=\s*["']?([\w.-]+)""")
_IN_FRONT_MATTER = "it stands in the front matter of an HTML page"


class Html:
    """An HTML page as a `Document`, whose units are its passages."""

    done = "passages translated"
    is_resumable = False

    def __init__(self, original: Original) -> None:
        self.original = self.result = original
        front = FrontMatter(original)
        body = masked(original.text, [Foreign(0, front.stop)])
        foreign = find_foreign(body, is_html=True)
        reader = Reader(original, masked(original.text, foreign))
        reader.read(front.stop, len(original.text))
        # The page may have to be written with character references, which YAML does not know.
        fields = [
            left_out(original, unit.start, unit.stop, _IN_FRONT_MATTER) for unit in front.passages
        ]
        self.units: Sequence[Passage] = [*fields, *reader.passages, *reports(original, foreign)]
        self.languages = Languages(reader.language)
        self._language_places = reader.language_places

    def plurals(self, language: str | None) -> None:
        """Return None, since a page has no plural forms."""
        return None

    def written(self, translations: Mapping[Passage, Filled], language: str | None) -> bytes:
        """Return the translated page. One that names no encoding stays ASCII."""
        edits = passage_edits(self.original, translations)
        if language:
            for place in self._language_places:
                edits.append(place._replace(text=place.text.format(language)))
        text = self.original.edited(edits)
        names_encoding = self.original.has_bom or declared_encoding(text[:_HEAD])
        if self.original.text.isascii() and not names_encoding:
            return text.encode("ascii", "xmlcharrefreplace")
        return self.original.encoded(text)


def declared_encoding(start: str) -> str | None:
    """Return the encoding that a page's start names. Browsers take Latin-1 for Windows-1252."""
    found = _ENCODING.search(start)
    if found is None:
        return None
    return re.sub("(?i)^(iso-8859-1|latin-?1)$", "cp1252", found[1])


def passage_edits(original: Original, translations: Mapping[Any, Filled]) -> list[Edit]:
    """Return the edits for translations of HTML. An inline tag takes its attributes along."""
    attributes: dict[int, Edit] = {}  # by where they start
    blocks: dict[HtmlPassage, str] = {}
    for unit, filled in translations.items():
        text = filled.forms[0]
        if not isinstance(unit, HtmlPassage) or unit.problem or text == unit.source:
            continue
        if unit.quote is None:
            blocks[unit] = text
        else:
            attributes[unit.start] = Edit(unit.start, unit.stop, unit.escaped(text), unit)

    starts = sorted(attributes)
    block_edits = []
    for block, text in blocks.items():
        for token, tag in block.tags.items():
            first = bisect.bisect_right(starts, tag.start)
            last = bisect.bisect_left(starts, tag.stop)
            within = [attributes.pop(start) for start in starts[first:last]]
            block.codes.written[token] = [original.part(tag.start, tag.stop, within)]
        block_edits.append(Edit(block.start, block.stop, block.escaped(text), block))
    return [*attributes.values(), *block_edits]
