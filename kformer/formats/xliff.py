"""XLIFF 1.2 and 2.0."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from kformer.formats.document import NOTE, ONLY_A_KEY, Edit, Filled, Original, Unit
from kformer.formats.inline import Codes
from kformer.formats.plurals import Plurals
from kformer.formats.xml_tree import Element, escaped, has_cdata, parse_xml
from kformer.languages import Languages, language_of
from kformer.messages import KformerError
from kformer.text.markers import AFTER_WORD, CLOSE, LAYOUT, OPEN, PLACEHOLDER

_CODES = dict.fromkeys(("bx", "bpt", "sc"), OPEN) | dict.fromkeys(("ex", "ept", "ec"), CLOSE)
_CODES |= dict.fromkeys(("it", "sm", "em", "cp"), AFTER_WORD)
_UNFILLED = ("new", "needs-translation", "initial")
_FOR_REVIEW = {"state": "needs-review-translation", "state-qualifier": "mt-suggestion"}
_APPROVAL = re.compile(r"""\s(?:approved|state|subState)=["'][^"']*["']""")
_TOKEN = re.compile(r'<\w+ id="[^"]*"/?>|</(?:g|pc|mrk)>')
_KEY = re.compile(r"[\w-]+(?:[._][\w-]+)+")
_BRANCH = re.compile(r"(?:^|\|)(?:\{[\d, ]+\}|[][][-\dInf]+, ?[-+*\dInf]+[][]) ?|(?<=\S)\|(?=\S)")  # Symfony's


@dataclass(eq=False, kw_only=True)
class Segment(Unit):
    unit: Element
    holder: Element  # of the source and the target: in 1.2 the unit itself
    uses_cdata: bool

    def forms_in(self, plurals: Plurals) -> list[str]:
        return self.forms if any(self.forms) or self.plural is None else [""] * plurals.nplurals


class Xliff:
    done, is_resumable = "entries filled and marked for review", True

    def __init__(self, original: Original) -> None:
        self.original = self.result = original
        self._root = parse_xml(original, "xliff")
        self._is_v2, self._files = self._root.get("version").startswith("2"), list(self._root.children("file"))
        self._names = ("srcLang", "trgLang") if self._is_v2 else ("source-language", "target-language")
        self._marks_approval = bool(re.search(r"""\sapproved=["']yes""", original.text))
        self._heads = [self._root] if self._is_v2 else self._files
        found = [{language_of(head.get(name)) for head in self._heads} - {None} for name in self._names]
        if max(map(len, found)) > 1:
            raise KformerError(f"{original.notes.name} has <file>s in several languages; split it by language.")
        self.languages = Languages(*(next(iter(each), None) for each in found))
        self.units: Sequence[Segment] = [unit for file in self._files for unit in self._read(file, True, file)]
        self.has_keys = 2 * sum(bool(_KEY.fullmatch(unit.source)) for unit in self.units) > len(self.units)
        self.is_source = bool(self.languages.target) and self.languages.source == self.languages.target
        """Whether its targets are the text to translate, as in Symfony's `messages.en.xlf`."""
        for unit in self.units:
            if self.has_keys and _KEY.fullmatch(unit.source):
                unit.problem = ONLY_A_KEY

    def joined(self, target: "Xliff | None") -> "Xliff":
        """`target` with this file's text as its sources, and with the units that it lacks. By default, a bare copy."""
        bare = Xliff(self.original.with_text(self.original.edited(self._without_targets())))
        if target:
            find, lacking = target._finder(), dict[Element, Edit]()
            for unit in (segment.unit for segment in bare.units if not find(segment)):
                text = bare.original.before(unit.start) + bare.original.text[unit.start : unit.stop]
                lacking[unit] = Edit(0, 0, re.sub(r"\r\n?|\n", target.original.line_end(0), text))
            if self._is_v2 != target._is_v2 or not target._files:
                raise KformerError(f"{target.original.notes.name} is not XLIFF of the same version; convert it.")
            last = target._files[-1].child("body") or target._files[-1]
            edits = last.appending(list(lacking.values()), target.original)
            bare = Xliff(target.original.with_text(target.original.edited(edits)))
        find = bare._finder()
        bare.languages = Languages(self.languages.target, target.languages.target if target else None)
        pairs = {other: own for own in self.units if (other := find(own))}
        bare.units = [self._as_source(own, other) for other, own in pairs.items()]
        bare.original = self.original
        return bare

    def plurals(self, language: str | None) -> Plurals | None:
        return (plurals := Plurals.of(language)) and plurals.for_integers()

    def written(self, translations: Mapping[Segment, Filled], language: str | None) -> bytes:
        edits, notes = list[Edit](), dict[Element, list[str]]()
        if translations and self._is_v2 and not (language or self.languages.target):
            raise KformerError(f"{self.result.notes.name} must name the language of its targets; give it as --to.")
        if language and (self.is_source or not self.languages.target):
            edits += [head.with_attributes({self._names[1]: language}) for head in self._heads]
        for segment, filled in translations.items():
            edits += self._with_target(segment, "|".join(filled.forms))
            own = [note for note in self._notes_of(segment.unit) if _is_origin(note) and segment.state == "fuzzy"]
            edits += map(self._removing, own if segment.unit not in notes else ())
            old = (target := segment.holder.child("target")) and self._text(target, Codes())
            is_lost = old and old not in (segment.source, "|".join(filled.forms)) and old.strip()
            notes.setdefault(segment.unit, []).extend([filled.note, *[f"{NOTE} was: {old}"] * bool(is_lost)])
        edits += [edit for unit, texts in notes.items() for edit in self._with_notes(unit, texts)]
        return self.result.encoded(self.result.edited(edits))

    def _read(self, parent: Element, translates: bool, file: Element) -> Iterator[Segment]:
        translates = parent.get("translate") != "no" if parent.get("translate") else translates
        if parent.name not in ("unit", "trans-unit"):
            for child in parent.children("body", "group", "unit", "trans-unit"):
                yield from self._read(child, translates, file)
            return
        for number, holder in enumerate(parent.children("segment") if self._is_v2 else [parent]):
            if translates and (source := holder.child("source")) and source.content:
                place = file.get("original") * (len(self._files) > 1)
                yield self._segment(parent, holder, source, f"{place}/{parent.get('id')}/{number}")

    def _segment(self, unit: Element, holder: Element, source: Element, key: str) -> Segment:
        """Qt and others say only which units are approved. Symfony's extractor writes `__` and the key as a target."""
        target = holder.child("target")
        state = (holder if self._is_v2 else target or holder).get("state")
        text = self._text(target, Codes()) if target and state not in _UNFILLED else ""
        has_words = (text and _TOKEN.sub("", text).strip()) or (
            text and not _TOKEN.sub("", self._text(source, Codes())).strip()
        )
        text = text if has_words and text != f"__{self._text(source, Codes())}" else ""
        is_draft = state.startswith("needs-") or (not state and (self._marks_approval or unit.get("approved") == "no"))
        is_draft |= state == "translated" and holder.get("subState").startswith("kformer:")
        is_draft |= bool(target and any(not x.content for x in target.children("mrk") if x.get("mtype") == "seg"))
        segment = Segment(
            line=source.line,
            source="",
            forms=[text],
            state="fuzzy" if text and is_draft and unit.get("approved") != "yes" else "approved",
            key=key,
            is_own_draft=any(map(_is_origin, self._notes_of(unit))),
            unit=unit,
            holder=holder,
            uses_cdata=False,
        )
        return self._with_source(segment, source if text else holder.child("seg-source") or source, not text)

    def _with_source(self, segment: Segment, element: Element, keeps_segments: bool = False) -> Segment:
        """In Symfony, a bar parts the singular from the plural."""
        text, target = self._text(element, codes := Codes(), keeps_segments), "|".join(segment.forms)
        segment = replace(segment, codes=codes, line=element.line, uses_cdata=has_cdata(element, self.original))
        one, _, other = text.partition("|")
        if _BRANCH.findall(text) == ["|"] and re.search(r"%\w+%|\{\{", other):
            return replace(segment, source=one, plural=other, forms=target.split("|"))
        for branch in _BRANCH.findall(text) if "|" in text else ():
            codes.add(branch, branch, LAYOUT)
        return replace(segment, source=text, plural=None, forms=[target])

    def _as_source(self, own: Segment, other: Segment) -> Segment:
        element = next(x for x in map(own.holder.child, ("target", "source")) if x and x.content)
        return self._with_source(replace(other, problem=own.problem * (element.name == "source")), element)

    def _text(self, element: Element, codes: Codes, keeps_segments: bool = False) -> str:
        """An inline element's token has only its id, which is all that a source and its target must share."""
        parts, text = [], self.result.text
        for x in element.content:
            if isinstance(x, str):
                parts.append(x)
            elif x.get("mtype") == "seg":
                parts += [codes.add(f'<mrk id="{x.get("mid")}"/>', x.opening, LAYOUT)] * keeps_segments
                parts.append(self._text(x, codes))
                parts += [codes.add('<mrk id="end"/>', text[x.inner_stop : x.stop], LAYOUT)] * keeps_segments
            else:
                token = f'<{x.name} id="{x.get("id") or x.get("mid") or x.get("startRef") or len(codes)}"'
                is_copied = x.get("translate") == "no" or x.get("mtype") == "protected" or not x.content
                if x.name in ("g", "pc", "mrk") and not is_copied:
                    parts += [codes.add(f"{token}>", x.opening, OPEN), self._text(x, codes, keeps_segments)]
                    parts.append(codes.add(f"</{x.name}>", f"</{x.tag}>", CLOSE))
                else:
                    parts.append(codes.add(f"{token}/>", text[x.start : x.stop], _kind(x)))
        return "".join(parts)

    def _finder(self) -> Callable[[Segment], Segment | None]:
        """By id and source, or by source alone, since some tools number the units anew."""
        by_id, by_source = {(x.key, x.source): x for x in self.units}, {x.source: x for x in self.units}
        return lambda segment: by_id.get((segment.key, segment.source)) or by_source.get(segment.source)

    def _without_targets(self) -> Iterator[Edit]:
        for holder in (segment.holder for segment in self.units):
            yield from map(self._removing, holder.children("target"))
            yield Edit(holder.start, holder.start + len(holder.opening), _APPROVAL.sub("", holder.opening))

    def _removing(self, element: Element) -> Edit:
        return Edit(element.start - len(self.result.before(element.start)), element.stop, "")

    def _with_target(self, segment: Segment, text: str) -> Iterator[Edit]:
        holder = segment.holder
        *_, last = holder.children("source", "seg-source", "target")
        tag, is_new = f"{last.tag.removesuffix(last.name)}target", last.name != "target"
        target = Element(tag, {}, 0, 0, f"<{tag}>" if is_new else re.sub(r"\s*/>$", ">", last.opening))
        opening = target.opening if self._is_v2 else target.with_attributes(_FOR_REVIEW).text
        content = segment.codes.filled(text, lambda prose: escaped(prose, segment.uses_cdata))
        written = self.result.before(last.start) * is_new + f"{opening}{content}</{tag}>"
        yield Edit(last.stop if is_new else last.start, last.stop, written, segment)
        if self._is_v2:
            yield holder.with_attributes({"state": "translated", "subState": "kformer:mt"})
        elif holder.get("approved") == "yes":
            yield holder.with_attributes({"approved": "no"})

    def _notes_of(self, unit: Element) -> Iterator[Element]:
        return (unit.child("notes") or unit).children("note")

    def _with_notes(self, unit: Element, texts: list[str]) -> list[Edit]:
        prefix, held = unit.tag.removesuffix(unit.name), unit.child("notes")
        notes = [f"<{prefix}note>{escaped(text)}</{prefix}note>" for text in texts]
        if (held and held.child("note")) or not self._is_v2:
            *_, last = (held or unit).children(*(["note"] if held else ["source", "seg-source", "target"]))
            return [Edit(last.stop, last.stop, self.result.before(last.start) + note) for note in notes]
        at = next(unit.children("originalData", "segment", "ignorable")).start
        return [Edit(at, at, f"<{prefix}notes>{''.join(notes)}</{prefix}notes>{self.result.before(at)}")]


def _kind(code: Element) -> str:
    """Angular writes a pair of tags as two placeholders, and names them so."""
    name = code.get("equiv") or code.get("id")
    if code.get("ctype") == "lb" or code.get("subType") == "xlf:lb" or name.startswith("LINE_BREAK"):
        return LAYOUT
    return (
        OPEN
        if name.startswith("START_")
        else CLOSE
        if name.startswith("CLOSE_")
        else _CODES.get(code.name, PLACEHOLDER)
    )


def _is_origin(note: Element) -> bool:
    return bool(re.match(f"{NOTE} (?!was)", "".join(x for x in note.content if isinstance(x, str))))
