"""The text of a source or a target, with a short token for each of its inline elements."""

import re

from kformer.formats.document import Original
from kformer.formats.inline import Codes
from kformer.formats.xml_tree import Element
from kformer.text.markers import AFTER_WORD, CLOSE, LAYOUT, OPEN, PLACEHOLDER

_KINDS = {
    **dict.fromkeys(("bx", "bpt", "sc"), OPEN),
    **dict.fromkeys(("ex", "ept", "ec"), CLOSE),
    **dict.fromkeys(("it", "sm", "em", "cp"), AFTER_WORD),
}
_TOKEN = re.compile(r'<\w++ id="[^"<]*+"/?>|</(?:g|pc|mrk)>')


def text_of(element: Element, file: Original, codes: Codes, keeps_segments: bool = False) -> str:
    """Return an element's text, and add its tokens to `codes`.

    A token has only the element's id, which is all that a source and its target must share.
    """
    parts = []
    for child in element.content:
        if isinstance(child, str):
            parts.append(child)
        elif child.get("mtype") == "seg":
            parts.append(_segment(child, file, codes, keeps_segments))
        else:
            parts.append(_code(child, file, codes, keeps_segments))
    return "".join(parts)


def has_words(text: str) -> bool:
    """Return whether a text has anything but tokens and white space."""
    return bool(_TOKEN.sub("", text).strip())


def _segment(mark: Element, file: Original, codes: Codes, is_kept: bool) -> str:
    """Return the text of a `<mrk mtype="seg">`, between two tokens if the mark `is_kept`."""
    if not is_kept:
        return text_of(mark, file, codes)
    opening = codes.add(f'<mrk id="{mark.get("mid")}"/>', mark.opening, LAYOUT)
    text = text_of(mark, file, codes)
    closing = codes.add('<mrk id="end"/>', file.text[mark.inner_stop : mark.stop], LAYOUT)
    return opening + text + closing


def _code(code: Element, file: Original, codes: Codes, keeps_segments: bool) -> str:
    """Return an inline element as one token, or as two around the text that it encloses."""
    identifier = code.get("id") or code.get("mid") or code.get("startRef") or len(codes)
    token = f'<{code.name} id="{identifier}"'
    is_protected = code.get("translate") == "no" or code.get("mtype") == "protected"
    if is_protected or not code.content or code.name not in ("g", "pc", "mrk"):
        return codes.add(f"{token}/>", file.text[code.start : code.stop], _kind(code))
    opening = codes.add(f"{token}>", code.opening, OPEN)
    text = text_of(code, file, codes, keeps_segments)
    closing = codes.add(f"</{code.name}>", f"</{code.tag}>", CLOSE)
    return opening + text + closing


def _kind(code: Element) -> str:
    """Return the kind of span that a code is. Angular names the two halves of a pair of tags."""
    name = code.get("equiv") or code.get("id")
    is_line_break = code.get("ctype") == "lb" or code.get("subType") == "xlf:lb"
    if is_line_break or name.startswith("LINE_BREAK"):
        return LAYOUT
    if name.startswith("START_"):
        return OPEN
    if name.startswith("CLOSE_"):
        return CLOSE
    return _KINDS.get(code.name, PLACEHOLDER)
