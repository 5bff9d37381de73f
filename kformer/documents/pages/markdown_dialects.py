"""What MDX and site generators add to Markdown. It is masked before the page is parsed."""

import re
from collections.abc import Iterator

from kformer.documents.pages.markdown_events import Event, read_events, with_line_feeds
from kformer.documents.pages.passages import ICON
from kformer.documents.pages.templates import (
    BLANK_LINE,
    MASKS,
    QUOTE,
    STATEMENT,
    UNKNOWN_BLOCK,
    WORD,
    Foreign,
    Tag,
    between,
    find_foreign,
    masked,
    outermost,
    paired,
    reported_if_worded,
)

# MDX's imports and exports.
_NAME = r"[\w$]+"
_IMPORTED_NAMES = rf"""\{{|{_NAME}\s*,\s*[{{*]|{_NAME}\s+from\s*["']"""
_IMPORT = rf"""import(?:\s*["'{{*]|\s+(?:type\s+)?(?:{_IMPORTED_NAMES}))"""
_DECLARED_NAME = rf"[\[{{]|{_NAME}\s*(?:[=:<{{;]|extends\b)"
_DECLARATION = rf"(?:const|let|var|type|class|interface)\s+(?:{_DECLARED_NAME})"
_EXPORT = rf"export(?:\s*[{{*]|\s+(?:default\b|(?:async\s+)?function\b|{_DECLARATION}))"
_MODULE_CODE = re.compile(f"{_IMPORT}|{_EXPORT}")
_STRING = r"""'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*"|`(?:[^`\\]|\\[\s\S])*`"""
_COMMENT = r"(?<![^\s;,])//.*|/\*[\s\S]*?(?:\*/|\Z)"
_BRACKET = r"(?P<open>[(\[{])|(?P<close>[)\]}])"
_JAVASCRIPT = re.compile(rf"\\.|{_STRING}|{_COMMENT}|{_BRACKET}|(?P<end>\r?\n[ \t\r]*\n)")
_NEVER_ENDS = "it follows an import or export that never ends"

# MDX's components.
_COMPONENT = r"[A-Z][\w.]*|[a-z]\w*\.[\w.]+"
_PROPERTY = rf"""[\w:@#.-]+(?:=(?:"[^"<]*"|'[^'<]*'|[{MASKS}]+))?|[{MASKS}]+"""
_TAG_CONTENT = rf"(?P<name>{_COMPONENT})(?:\s+(?:{_PROPERTY}))*\s*(?P<empty>/)?"
_JSX = re.compile(rf"<(?P<end>/)?(?:{_TAG_CONTENT})?>")
_MARKDOWN_FOLLOWS = re.compile(rf"[ \t\r]*{BLANK_LINE}|\s*<")

_LINE_START = r"(?m)^[ \t>]*"
_REST = r"[^\r\n]*"

# Containers between `:::`.
_FENCE = re.compile(rf"{_LINE_START}(?P<fence>:{{3,}}[ \t]*)(?P<rest>{_REST})")
_ADMONITION_NAME = "note|tip|info|important|warning|caution|danger|details"
_PANDOC_ATTRIBUTES = r"\{ ?[.#]"
_ADMONITION_TYPE = re.compile(rf"(?:{_ADMONITION_NAME})(?![\w-])|{_PANDOC_ATTRIBUTES}")
_TITLED = re.compile(r"\w+[ \t]+(?P<title>.*)|\w+\[(?P<label>.*)\].*")

# MkDocs's admonitions and tabs, whose content is indented.
_ADMONITION = r"(?:!!!|\?\?\?\+?)"
_OPENER = rf"""{_ADMONITION} +\w|{_ADMONITION}\w+ +(?=")|===[+!]{{0,2}} +(?=")"""
_INDENTING = re.compile(rf"{_LINE_START}(?P<sign>(?:{_OPENER}){_REST})")
_QUOTED_TITLE = re.compile(r'(?P<opener>[^"]*)"(?P<title>.*)"(?P<spaces>[ \t]*)')
_LIST_ITEM = "-   "
_UNCLEAR_TITLE = "it has a title that does not stand in double quotes at the end of its line"

# mkdocstrings's `::: package.module`. It has no closing fence, and YAML is indented below it.
_DEEPER_LINE = r"(?:[ \t\r>]*+\n)++(?P=indent)[ \t]++(?=\S)"
_FIRST_OPTION = r"(?:(?:options|selection|rendering):|handler: \w+)[ \t\r]*$"
_API_WITH_OPTIONS = rf"::: ?\S++(?={_DEEPER_LINE}{_FIRST_OPTION})"
_API_WITH_DOTTED_NAME = rf"::: ?[\w-]++\.\S++(?={_DEEPER_LINE})"
_API_AS_HEADING = r"#{1,6} *::: ?\w\S*+(?=[ \t\r]*$)"
_API_LINE = f"{_API_WITH_OPTIONS}|{_API_WITH_DOTTED_NAME}|{_API_AS_HEADING}"
_API_BODY = rf"(?P<body>(?:{_DEEPER_LINE}{_REST})*+)"
_API_REFERENCE = re.compile(rf"(?m)^(?P<indent>[ \t>]*+)(?:{_API_LINE}){_API_BODY}")
_OPTIONS = re.compile(rf"(?m)[\s>]*+{_FIRST_OPTION}")
_PROSE_OPTION = re.compile(r"\b(?:heading|toc_label):")

# Marks at the start of a line, and within one.
_CALLOUT = r"\[![\w-]+\][+-]?(?!\()"
_DEFINITION = r":(?= )"
_CONTENTS = r"\[TOC\]|\[\[_?(?i:toc)_?\]\]"
_LEAF_DIRECTIVE = "::[A-Za-z]"
_ABBREVIATION = r"\*\[[^\[\]\n]+\]:"
_INCLUDE = r"-+8<-+|<<< |\[![A-Za-z][\w-]* ?\["
_WHOLE_LINE = f"(?:{_LEAF_DIRECTIVE}|{_ABBREVIATION}|{_INCLUDE}){_REST}"
_SIGN = f"{_CALLOUT}|{_DEFINITION}|{_CONTENTS}|{_WHOLE_LINE}"
_LINE_MARK = re.compile(f"{_LINE_START}(?P<sign>{_SIGN})")
_WIKI_LINK = between(r"!?\[\[", r"\]\](?![(\[])", r"[\[\]\n]")
_TEXT_DIRECTIVE = r"(?<![^\s(]):[A-Za-z][\w-]*\[[^\[\]\n]*\]"
_INLINE_MARK = re.compile(f"{_WIKI_LINK}|{_TEXT_DIRECTIVE}")
_ICON_ATTRIBUTES = re.compile(rf"{ICON.pattern}(?P<attributes>\{{:? ?[.#][^{{}}\n]*\}})")
_LINE_END = re.compile(r"[ \t\r]*(?:\n|\Z)")


def mask_dialects(text: str, start: int) -> tuple[str, list[Foreign]]:
    """Return a page as the parser should see it from `start` on, and the masked ranges."""
    text = with_line_feeds(text)
    unclear_titles = list(_find_unclear_titles(text, start))
    text = _INDENTING.sub(_as_list_item, text)
    events = read_events(text, start)
    code = [event for event in events if _is_code(event)]
    # MDX has no indented code, so an expression may go on in what looks like it.
    fenced = [_without_line_end(text, event) for event in code if not _is_indented_code(event)]
    modules = list(_find_modules(text, events))

    rest = masked(text, [Foreign(0, start), *modules, *fenced])
    foreign = outermost([*modules, *unclear_titles, *_find_outside_code(rest)])

    without_code = masked(text, [Foreign(event.start, event.stop) for event in code])
    foreign = [_in_context(without_code, found) for found in foreign]
    return masked(text, foreign), foreign


def _find_outside_code(text: str) -> list[Foreign]:
    """Return the syntax of templates and site generators in a page whose code is masked."""
    references = list(_find_api_references(text))
    text = masked(text, references)
    containers = list(_find_containers(text))
    # These move with their icon, so they come before the same braces as a statement.
    attributes = [Foreign(*icon.span("attributes")) for icon in _ICON_ATTRIBUTES.finditer(text)]
    templates = [*attributes, *find_foreign(text, is_html=False)]
    text = masked(text, templates)
    return [*references, *containers, *templates, *_find_jsx(text), *_find_marks(text)]


def _is_code(event: Event) -> bool:
    """Return whether an event is a code span, or the start of a code block."""
    return event.name == "Code" or (event.kind, event.name) == ("Start", "CodeBlock")


def _is_indented_code(event: Event) -> bool:
    return event.name == "CodeBlock" and event.value == "Indented"


def _as_list_item(admonition: re.Match[str]) -> str:
    """Disguise MkDocs's `!!! note` as a list item, whose content is indented in the same way.

    The line keeps its length. Only a title in double quotes is not masked.
    """
    sign = admonition["sign"]
    indent = admonition[0].removesuffix(sign)
    titled = _QUOTED_TITLE.fullmatch(sign)
    if titled is None:
        return indent + _LIST_ITEM.ljust(len(sign), STATEMENT)
    opener = _LIST_ITEM.ljust(len(titled["opener"]), STATEMENT)
    closing_quote = QUOTE * (1 + len(titled["spaces"]))
    return f"{indent}{opener}{QUOTE}{titled['title']}{closing_quote}"


def _find_unclear_titles(text: str, start: int) -> Iterator[Foreign]:
    """Yield each line such as `!!! note 'Title'`, after what will be its list item's mark."""
    for admonition in _INDENTING.finditer(text, start):
        sign = admonition["sign"]
        has_quote = '"' in sign or "'" in sign
        if has_quote and not _QUOTED_TITLE.fullmatch(sign):
            after_mark = admonition.start("sign") + len(_LIST_ITEM)
            yield Foreign(after_mark, admonition.end(), STATEMENT, _UNCLEAR_TITLE)


def _find_api_references(text: str) -> Iterator[Foreign]:
    """Yield mkdocstrings's blocks, with a problem if they hold more than settings."""
    for reference in _API_REFERENCE.finditer(text):
        body = reference["body"]
        is_only_settings = _OPTIONS.match(body) and not _PROSE_OPTION.search(body)
        problem = UNKNOWN_BLOCK if body and not is_only_settings else ""
        yield Foreign(reference.end("indent"), reference.end(), STATEMENT, problem)


def _without_line_end(text: str, code: Event) -> Foreign:
    """Return the range of some code, without the white space at its end."""
    length = len(text[code.start : code.stop].rstrip())
    return Foreign(code.start, code.start + length)


def _in_context(without_code: str, found: Foreign) -> Foreign:
    """Return a range as a statement if it is alone on its lines, and with no problem in code."""
    if without_code[found.start] == without_code[found.stop - 1] == WORD:
        return found._replace(problem="")
    before = found.start
    while before and without_code[before - 1] in " \t>":
        before -= 1
    starts_line = not before or without_code[before - 1] == "\n"
    if starts_line and _LINE_END.match(without_code, found.stop):
        return found._replace(mask=STATEMENT)
    return found


def _find_modules(text: str, events: list[Event]) -> Iterator[Foreign]:
    """Yield MDX's imports and exports. Each ends at the first blank line outside all brackets."""
    stop = 0
    for event in events:
        is_paragraph = event.kind == "Start" and event.name in ("Paragraph", "Heading")
        if is_paragraph and event.start >= stop and _MODULE_CODE.match(text, event.start):
            module = _module_at(text, event.start)
            stop = module.stop
            yield module


def _module_at(text: str, start: int) -> Foreign:
    """Return the range of the import or export that starts here."""
    depth = 0
    for token in _JAVASCRIPT.finditer(text, start):
        if token["open"]:
            depth += 1
        elif token["close"]:
            depth -= 1
        elif token["end"] and depth <= 0:
            return Foreign(start, token.start(), STATEMENT)
    return Foreign(start, len(text), STATEMENT, _NEVER_ENDS if depth > 0 else "")


def _find_jsx(text: str) -> list[Foreign]:
    """Return the tags of components, and each whole one whose content is not set off."""
    words = []
    tags = []
    for tag in _JSX.finditer(text):
        name = tag["name"] or ""
        if name.isupper():  # `<BR>` is HTML
            continue
        words.append(Foreign(*tag.span()))
        if not tag["empty"]:
            tags.append(Tag(name, bool(tag["end"]), *tag.span()))

    statements = []
    blocks = []
    for opening, closing in paired(tags):
        if _MARKDOWN_FOLLOWS.match(text, opening.stop):
            statements += [Foreign(tag.start, tag.stop, STATEMENT) for tag in (opening, closing)]
        else:
            blocks.append(Foreign(opening.start, closing.stop, WORD, UNKNOWN_BLOCK))
    return [*reported_if_worded(blocks, masked(text, words)), *statements, *words]


def _find_containers(text: str) -> Iterator[Foreign]:
    """Yield the lines of `:::`, and each whole container but admonitions and Pandoc's divs."""
    fences = {fence.start("fence"): fence for fence in _FENCE.finditer(text)}
    lines = [Foreign(start, fence.end(), STATEMENT) for start, fence in fences.items()]
    known = {start for start, fence in fences.items() if _ADMONITION_TYPE.match(fence["rest"])}
    for line in lines:
        if line.start in known:
            yield from _around_title(fences[line.start])
        else:
            yield line

    tags = [Tag("", not fence["rest"], start, fence.end()) for start, fence in fences.items()]
    blocks = [
        Foreign(opening.start, closing.stop, STATEMENT, UNKNOWN_BLOCK)
        for opening, closing in paired(tags)
        if opening.start not in known
    ]
    yield from reported_if_worded(blocks, masked(text, lines))


def _around_title(fence: re.Match[str]) -> Iterator[Foreign]:
    """Yield all but the title of a line such as `:::tip Title` or `:::tip[Title]`."""
    titled = _TITLED.fullmatch(fence.string, *fence.span("rest"))
    if titled is None:
        yield Foreign(fence.start("fence"), fence.end(), STATEMENT)
        return
    start, stop = titled.span(titled.lastgroup or 0)
    yield Foreign(fence.start("fence"), start, STATEMENT)
    if stop < fence.end():
        yield Foreign(stop, fence.end(), STATEMENT)


def _find_marks(text: str) -> Iterator[Foreign]:
    """Yield the marks that have no partner, such as `[!NOTE]`, `[TOC]` or a wiki link."""
    for found in _LINE_MARK.finditer(text):
        yield Foreign(*found.span("sign"), STATEMENT)
    for found in _INLINE_MARK.finditer(text):
        yield Foreign(*found.span())
