"""JSON files of messages, flat or nested: i18next, ARB and ICU. A source file, and its translation so far."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kformer.formats.document import MAX_DEPTH, Edit, Filled, Original, Unit
from kformer.formats.file_names import format_suffix
from kformer.formats.plurals import GERMANIC, Plurals
from kformer.languages import Languages, language_of

Keys = tuple[Any, ...]  # from the top of a file to one of its values

_TOKEN = re.compile(r'("(?:[^"\\]|\\.)*+")(\s*:)?|[][{}]|[^][{}\s,"]+')
_FORM = re.compile(r"(.*)(?<!_ordinal)_(one|two|few|many|other|plural)")
_ICU = re.compile(r"\{\s*\w+\s*,\s*(?:plural|select)")
_MESSAGE = {"message", "defaultMessage"}  # in Chrome's and FormatJS's files, the other keys only describe these
_MARK = "x-kformer"  # in ARB's metadata


class Json:
    """A file's values, with the range of each from its key on."""

    def __init__(self, original: Original) -> None:
        self.original, self.places, keys, starts = original, dict[Keys, tuple[int, int]](), list[Any](), [0]
        try:
            for token in _TOKEN.finditer(original.text):
                if token[2]:
                    keys[-1], starts[-1] = json.loads(token[1], strict=False), token.start()
                elif token[0] in "{[":
                    keys.append(0)
                    starts.append(token.start())
                    if len(keys) > MAX_DEPTH:
                        raise original.notes.error(original.line_at(token.start()), f"nests over {MAX_DEPTH} deep")
                else:
                    if token[0] in "}]":
                        del keys[-1], starts[-1]
                    self.places[tuple(keys)] = (
                        starts[-1] if keys and isinstance(keys[-1], str) else token.start(),
                        token.end(),
                    )
                    if keys and isinstance(keys[-1], int):
                        keys[-1] += 1
        except (IndexError, json.JSONDecodeError):
            pass  # the parser below says where
        try:
            self.values = json.loads(original.text, strict=False)
        except ValueError as error:
            line, problem = getattr(error, "lineno", 1), getattr(error, "msg", "a huge number")
            raise original.notes.error(line, f"is not valid JSON ({problem}); correct it") from None
        if not isinstance(self.values, dict):
            raise original.notes.error(1, 'does not open an object of messages, such as {"open": "Open"}')

    def line(self, keys: Keys) -> int:
        return self.original.line_at(self.places[keys][0])


@dataclass(eq=False, kw_only=True)
class Message(Unit):
    keys: Keys  # for i18next's plurals, with no suffix on the last
    siblings: Mapping[str, Any]  # in the translation
    is_old_style: bool = False  # `_plural` or `_0`, and not `_other`

    def form_keys(self, plurals: Plurals) -> list[Any]:
        if self.plural is None:
            return [self.keys[-1]]
        old = ["", "_plural"] if plurals.nplurals == 2 else [f"_{number}" for number in range(plurals.nplurals)]
        return [self.keys[-1] + x for x in (old if self.is_old_style else [f"_{name}" for name in plurals.names])]

    def forms_in(self, plurals: Plurals) -> list[str]:
        return self.forms if self.plural is None else [_text(self.siblings.get(x)) for x in self.form_keys(plurals)]


class JsonMessages:
    done, is_resumable = "messages added", True

    def __init__(self, source: Original, target: Original | None) -> None:
        self.original, self._source, self._is_new = source, Json(source), target is None
        self.result = target or source.with_text("{}" + source.line_end(0), "utf-8")
        self._target, self._is_arb = Json(self.result), format_suffix(Path(source.notes.name)) == ".arb"
        self._has_only_such = all(isinstance(x, dict) and x.keys() & _MESSAGE for x in self._source.values.values())
        self._is_icu = self._is_arb or bool(_ICU.search(source.text))
        self.languages = Languages(
            *(language_of(_text(x.values.get("@@locale"))) for x in (self._source, self._target))
        )
        self.units: Sequence[Message] = list(self._read(self._source.values, self._target.values, (), None))

    def plurals(self, language: str | None) -> Plurals | None:
        plurals = Plurals.of(language)
        return plurals.for_integers() if plurals and any(unit.is_old_style for unit in self.units) else plurals

    def written(self, translations: Mapping[Message, Filled], language: str | None) -> bytes:
        plurals, new = self.plurals(language) or GERMANIC, dict[Keys, dict[Any, Any]]()
        for unit in self.units:
            members = new[unit.keys] = new.get(unit.keys, {})
            if filled := translations.get(unit):
                forms = (x if "'{" in unit.source else x.replace("'{", "’{") for x in filled.forms)  # or ICU quotes it
                members |= zip(unit.form_keys(plurals), forms, strict=True)
                members |= {f"@{unit.keys[-1]}": {_MARK: filled.note}} if self._is_arb else {}
        source = self._source.values
        if self._is_arb and self._is_new and language:
            new[("@@locale",)], source = {"@@locale": language.replace("-", "_")}, {"@@locale": ""} | source
        text = self.result.edited(self._edits(source, self._target.values, (), new))
        written = Json(self.result.with_text(text))
        firsts = {unit: (*unit.keys[:-1], unit.form_keys(plurals)[-1]) for unit in translations}
        self.result.new_lines = {unit: written.line(keys) for unit, keys in firsts.items() if keys in written.places}
        return self.result.encoded(text)

    def _read(self, source: Any, target: Any, keys: Keys, array: Keys | None) -> Iterator[Message]:
        """An array is added whole or not at all."""
        is_fixed = target is not None and (type(target) is not type(source) or isinstance(target, list))
        source, target = (dict(enumerate(x)) if isinstance(x, list) else x for x in (source, target))
        target = target if isinstance(target, dict) and not (is_fixed and len(target) != len(source)) else {}
        is_one_message = len(keys) == 1 and self._has_only_such
        for key, value in source.items():
            if (self._is_arb and str(key).startswith("@")) or (is_one_message and key not in _MESSAGE):
                continue
            if isinstance(value, dict | list):
                inner = array or ((*keys, key) if isinstance(value, list) else None)
                yield from self._read(value, target.get(key, "" if is_fixed else None), (*keys, key), inner)
            elif value and isinstance(value, str):
                base, suffix = self._plural_of(key, source)
                if suffix and key != base + suffix:
                    continue
                one = _text(source.get(base if suffix == "_plural" else f"{base}_one")) if suffix else ""
                own = [key, base, f"{base}_one"] if suffix else [key]
                notes, is_empty = target.get(f"@{key}"), any(x in target and not _text(target[x]) for x in own)
                yield Message(
                    line=self._source.line((*keys, key)),
                    source=one or value,
                    plural=value if suffix else None,
                    forms=[_text(target.get(key))],
                    state="unreviewed" if isinstance(notes, dict) and _MARK in notes else "approved",
                    flags=["icu-format"] * (self._is_icu and "{{" not in value),
                    group=array,
                    problem="the translation has it, but empty or in another shape" * (is_empty or is_fixed),
                    keys=(*keys, base),
                    siblings=target,
                    is_old_style=suffix == "_plural",
                )

    def _plural_of(self, key: Any, siblings: Mapping[Any, Any]) -> tuple[Any, str]:
        """For one of i18next's plural keys, their common start and the suffix of the general form."""
        base = found[1] if (found := _FORM.fullmatch(str(key))) else key
        if (
            not self._is_arb
            and base in siblings
            and _text(siblings.get(f"{base}_plural"))
            and key in (base, f"{base}_plural")
        ):
            return base, "_plural"
        other = _text(siblings.get(f"{base}_other")) if found and not self._is_arb else ""
        has_forms = f"{base}_one" in siblings and ("{{" in other or f"{base}_two" not in siblings)
        return (base, "_other") if other and (has_forms or "{{count" in other) else (key, "")

    def _members(self, source: Any, keys: Keys, new: Mapping[Keys, dict]) -> Iterator[tuple[Any, dict[Any, Any]]]:
        """For each key of an object or array, what a translation that lacks it gains."""
        siblings = dict(enumerate(source)) if isinstance(source, list) else source
        for key, value in siblings.items():
            if (own := (*keys, self._plural_of(key, siblings)[0])) in new and isinstance(value, str):
                yield key, new[own]
            elif self._is_arb and str(key).startswith("@"):
                continue
            elif isinstance(value, dict | list):
                inner = {k: v for _, members in self._members(value, (*keys, key), new) for k, v in members.items()}
                is_whole = len(inner) == len(value) if isinstance(value, list) else inner or not value
                yield key, {key: list(inner.values()) if isinstance(value, list) else inner} if is_whole else {}
            else:
                yield key, {key: value}  # a number, null or an empty string

    def _edits(self, source: dict, target: dict, keys: Keys, new: Mapping[Keys, dict]) -> Iterator[Edit]:
        """New members go before the next key that the translation has, so that both files keep one order."""
        waiting: dict[str, Any] = {}
        for key, members in self._members(source, keys, new):
            if key in target and waiting:
                at = self._target.places[*keys, key][0]
                line = self.result.before(at)
                yield Edit(at, at, f"{self._dumped(waiting, line)},{line or ' '}")
                waiting = {}
            waiting |= {name: value for name, value in members.items() if name not in target}
            if isinstance(source[key], dict) and isinstance(target.get(key), dict):
                yield from self._edits(source[key], target[key], (*keys, key), new)
            elif isinstance(notes := target.get(f"@{key}"), dict) and f"@{key}" in members and _MARK not in notes:
                yield from self._appended(members[f"@{key}"], notes, (*keys, f"@{key}"))
        yield from self._appended(waiting, target, keys)

    def _appended(self, waiting: dict, target: dict, keys: Keys) -> Iterator[Edit]:
        if waiting and target:
            start, at = max(self._target.places[*keys, key] for key in target)
            line = self.result.before(start)
            yield Edit(at, at, f",{line or ' '}{self._dumped(waiting, line)}")
        elif waiting:
            start, stop = self._target.places[keys]
            outer = (self.result.before(start) if keys else "") or self.result.line_end(0)
            line = outer + self._indent()
            yield Edit(stop - 1, stop - 1, line + self._dumped(waiting, line) + outer)

    def _indent(self) -> str:
        return next(iter(re.findall(r"[\r\n]([ \t]+)", self.result.text[:999] + self.original.text[:999])), "  ")

    def _dumped(self, members: Mapping[str, Any], line: str) -> str:
        indent, is_ascii = self._indent() if line else None, not self.result.codec.startswith("utf")
        text = json.dumps(members, indent=indent, ensure_ascii=is_ascii)[1:-1].strip()
        text = re.sub("[\ud800-\udfff]", lambda found: ascii(found[0])[1:-1], text)
        return text.replace(f"\n{indent}", line)


def _text(value: Any) -> str:
    return value if isinstance(value, str) else ""
