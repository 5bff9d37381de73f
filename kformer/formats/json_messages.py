"""JSON files of messages, flat or nested: a source file, and its translation so far."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from kformer.formats import draft_list
from kformer.formats.document import Edit, Filled, Original, Unit, are_unrelated
from kformer.formats.file_names import split_name
from kformer.formats.json_dialect import Dialect, PluralKeys, counts, message_key_of
from kformer.formats.json_tree import Constant, Content, Dotted, JsonWriter, Key, Value, parse_json
from kformer.formats.numbered_plurals import i18next_rule
from kformer.formats.plurals import GERMANIC, Plurals
from kformer.support.languages import Languages, suits
from kformer.support.messages import KformerError

_MARK = "x-kformer"  # in ARB's metadata
_PLURAL_SUFFIX = re.compile(r"_(?:zero|one|two|few|many|other|plural|\d)$")

Members = dict[Key, Content]


@dataclass(frozen=True, slots=True)
class Counterpart:
    """What the translation has for an object or an array of the source."""

    own: Value | None  # under the same keys
    dotted: Dotted
    is_closed: bool = False  # whether nothing can be added, as it is an array or of another kind

    def get(self, key: Key) -> Value | None:
        """Return the translation's value for a key, whether it is written nested or with dots."""
        if self.own and key in self.own.members:
            return self.own.members[key]
        return None if self.is_closed else self.dotted.at(key).value

    def text(self, key: Key) -> str:
        """Return the translation of a key, or nothing."""
        value = self.get(key)
        return value.string if value else ""

    def within(self, source: Value) -> "Counterpart":
        """Return the counterpart of a member that is itself an object or an array."""
        other = self.get(source.key)
        dotted = self.dotted.at(source.key)
        if other is None:
            return Counterpart(None, dotted, self.is_closed)
        is_array = other.kind == "array"
        if other.kind != source.kind or (is_array and len(other.members) != len(source.members)):
            return Counterpart(None, dotted, is_closed=True)
        return Counterpart(other, dotted, self.is_closed or is_array)


@dataclass(eq=False, kw_only=True)
class Message(Unit):
    """A string of the source or, with i18next's plural keys, several."""

    value: Value  # in the source; of a plural, its general form
    siblings: Counterpart
    plural_keys: PluralKeys | None = None

    def rule(self, usual: Plurals) -> Plurals | None:
        """Return the rule that the message's keys follow in the translation."""
        if self.plural_keys is None:
            return usual
        if self.plural_keys.are_numbered:
            return i18next_rule(usual.language)
        may_be_two_messages = not counts(self.plural or "")  # so `_one` must not get lost
        rule = GERMANIC if may_be_two_messages and "one" not in usual.names else usual
        return rule._replace(names=tuple(f"_{name}" for name in rule.names))

    def form_keys(self, rule: Plurals) -> list[Key]:
        """Return the key of each form in the translation."""
        if self.plural_keys is None:
            return [self.value.key]
        return [self.plural_keys.base + suffix for suffix in rule.names]

    def source_of(self, key: Key) -> str:
        """Return the source of the form with this key: its own, or else the general form's."""
        own = self.value.parent.string_at(key) if self.value.parent else ""
        return own or self.value.string

    def forms_in(self, rule: Plurals) -> list[str]:
        """Return the forms that the translation has under those keys."""
        return [self.siblings.text(key) for key in self.form_keys(rule)]


class JsonMessages:
    """A JSON file to fill. `out` is the translation's path, whether or not it exists yet."""

    done = "messages added"
    is_resumable = True

    def __init__(self, source: Original, target: Original | None, out: Path) -> None:
        self.original = source
        self.result = target or source.with_text("{}" + source.line_end(0), "utf-8")
        self._out = out
        self._is_new = target is None
        self._source = parse_json(source)
        self._target = parse_json(self.result)

        source_path = Path(source.notes.name)
        self._dialect = Dialect.of(self._source, source_path)
        for finding in self._dialect.findings():
            source.notes.remark(finding)
        self.lists_drafts = not self._dialect.is_arb
        self._drafts = self._listed_drafts(source_path, self._source)
        self._drafts |= self._listed_drafts(out, self._target)
        self._follow_a_flat_translation()

        self.languages = Languages(
            self._dialect.stated_language(self._source), self._dialect.stated_language(self._target)
        )
        self.is_unrelated = are_unrelated(_top_names(self._source), _top_names(self._target))
        whole_target = Counterpart(self._target, Dotted.of(self._target))
        self.units: Sequence[Message] = list(self._read(self._source, whole_target, None))

    def require_one_shape(self) -> None:
        """Refuse a translation whose entries have another shape than those that would be added."""
        ours = self._dialect.message_key
        theirs = message_key_of(self._target, self._out)
        shared = self._source.members.keys() & self._target.members.keys()
        if not shared or not (ours or theirs):
            return
        have_other_keys = bool(ours and theirs) and ours != theirs
        are_other_kinds = all(
            self._source.members[key].kind != self._target.members[key].kind for key in shared
        )
        if have_other_keys or are_other_kinds:
            raise KformerError(
                f"The entries of {self._out} have another shape than those of "
                f"{self.original.notes.name}; convert one of the two, or choose another --out."
            )

    def outdated_drafts(self) -> Iterator[tuple[Message, str]]:
        """Yield each message whose draft is listed for another source, with that source."""
        for unit in self.units:
            keys = _possible_keys(unit.plural_keys) if unit.plural_keys else [unit.value.key]
            for key in keys:
                translation = unit.siblings.get(key)
                draft = self._drafts.get(translation, {}) if translation else {}
                old_source = draft.get("source")
                if isinstance(old_source, str) and old_source != unit.source_of(key):
                    yield unit, old_source
                    break

    def plurals(self, language: str | None) -> Plurals | None:
        """Return the language's plural rule."""
        return Plurals.of(language)

    def written(self, translations: Mapping[Message, Filled], language: str | None) -> bytes:
        """Return the translation with these messages added."""
        usual = self.plurals(language) or GERMANIC
        additions = _Additions(self._dialect, self.units, translations, usual)
        first = self._locale_to_add(language) if language else {}
        writer = JsonWriter(self.result, self._indent())
        text = self.result.edited(additions.edits(self._source, self._target, writer, first))

        result = self.result.with_text(text)
        root = parse_json(result)
        for unit in translations:
            last_key = list(additions.forms[unit])[-1]
            value = root.at((*unit.value.path()[:-1], last_key))
            if value:
                self.result.new_lines[unit] = result.line_at(value.start)
        return self.result.encoded(text)

    def listed_drafts(self, translations: Mapping[Message, Filled], language: str | None) -> bytes:
        """Return the list of drafts: those that still wait, and these new ones."""
        waiting = self._listed_drafts(self._out, self._target)  # a line may have gone meanwhile
        drafts = list(waiting.values())
        usual = self.plurals(language) or GERMANIC
        for unit, filled in translations.items():
            parent = unit.value.path()[:-1]
            for key, text in _forms_by_key(unit, filled, usual).items():
                if not unit.siblings.text(key):
                    source = unit.source_of(key)
                    drafts.append(draft_list.new_draft((*parent, key), source, text, filled.note))
        return draft_list.list_content(self._out, drafts)

    def _follow_a_flat_translation(self) -> None:
        """Put each message of the source in its entry's place, if the translation has it so."""
        message_key = self._dialect.message_key
        kinds = {value.kind for value in self._target.members.values()}
        if message_key is None or kinds != {"string"}:
            return
        for key, entry in self._source.members.items():
            message = entry.members[message_key]
            message.key = key
            message.parent = self._source
            self._source.members[key] = message
        self._dialect = replace(self._dialect, message_key=None)
        self.original.notes.remark("found that the translation is flat, with only a text for a key")

    def _locale_to_add(self, language: str) -> Members:
        """Return the member that states the translation's language, if the format needs it."""
        if self._dialect.is_arb and self._is_new:
            return {"@@locale": _locale_in_name(self._out, language)}
        if self._dialect.is_angular and "locale" not in self._target.members:
            return {"locale": language}
        return {}

    def _listed_drafts(self, path: Path, root: Value) -> dict[Value, draft_list.Draft]:
        return draft_list.read_drafts(path, root) if self.lists_drafts else {}

    def _read(self, source: Value, target: Counterpart, group: Value | None) -> Iterator[Message]:
        """Yield the messages in an object or an array. Those of a `group` are added together."""
        for value in source.members.values():
            if self._dialect.is_metadata(value) or self._dialect.only_describes(value):
                continue
            if value.members:
                is_whole = value.kind == "array" or self._dialect.message_key is not None
                own_group = value if is_whole else None
                yield from self._read(value, target.within(value), group or own_group)
            elif value.string:
                plural_keys = self._dialect.plural_keys(value)
                if plural_keys is None or value.key == plural_keys.general:
                    yield self._message(source, value, plural_keys, target, group)

    def _message(
        self,
        parent: Value,
        value: Value,
        plural_keys: PluralKeys | None,
        target: Counterpart,
        group: Value | None,
    ) -> Message:
        """Return the message for a string of the source, with what the translation has for it."""
        keys = _possible_keys(plural_keys) if plural_keys else [value.key]
        present = [other for other in map(target.get, keys) if other]
        is_stuck = target.is_closed or not all(other.string for other in present)
        is_draft = any(self._is_draft(each) for each in [value, *present])
        is_icu = self._dialect.is_icu and "{{" not in value.string
        singular = parent.string_at(plural_keys.singular) if plural_keys else ""
        return Message(
            line=self.original.line_at(value.start),
            source=singular or value.string,
            plural=value.string if plural_keys else None,
            forms=[other.string for other in present] or [""],
            state="unreviewed" if is_draft else "approved",
            flags=["icu-format"] if is_icu else [],
            has_choices=not self._dialect.is_icu,
            group=group,
            problem="the translation has it, but empty or in another shape" if is_stuck else "",
            value=value,
            siblings=target,
            plural_keys=plural_keys,
        )

    def _is_draft(self, value: Value) -> bool:
        """Return whether a string is listed as a draft, or marked as one in ARB's metadata."""
        metadata = value.parent and value.parent.members.get(f"@{value.key}")
        return value in self._drafts or bool(metadata and _MARK in metadata.members)

    def _indent(self) -> str:
        """Return the first indent in the translation, or else in the source."""
        found = re.search(r"[\r\n]([ \t]+)", self.result.text[:999] + self.original.text[:999])
        return found[1] if found else "  "


class _Additions:
    """Works out what the translation gains, in the order of the source."""

    def __init__(
        self,
        dialect: Dialect,
        units: Sequence[Message],
        translations: Mapping[Message, Filled],
        usual: Plurals,
    ) -> None:
        self.forms = {
            unit: _forms_by_key(unit, filled, usual) for unit, filled in translations.items()
        }
        self._dialect = dialect
        self._unfilled = {unit.group for unit in units if unit not in translations}
        self._gains: dict[Value, Members] = {unit.value: {} for unit in units}
        for unit in sorted(translations, key=lambda unit: unit.plural is not None):
            self._add(unit, translations[unit])

    def _add(self, unit: Message, filled: Filled) -> None:
        """Record the forms of a message that the translation lacks, and in ARB their mark."""
        new: Members = {
            key: text for key, text in self.forms[unit].items() if not unit.siblings.text(key)
        }
        siblings = unit.value.parent.members if unit.value.parent else {}
        for key in new.keys() & siblings.keys():
            self._gains[siblings[key]] = {}  # a plural's `_zero` takes the place of the plain one
        if self._dialect.is_arb:
            new[f"@{unit.value.key}"] = {_MARK: filled.note}
        self._gains[unit.value] = new

    def edits(
        self, source: Value, target: Value, writer: JsonWriter, first: Members
    ) -> Iterator[Edit]:
        """Yield the edits for one object. New members go before the next one that it has."""
        waiting = dict(first)
        for key, value in source.members.items():
            present = target.members.get(key)
            if present and waiting:
                yield writer.inserted(waiting, present)
                waiting = {}
            is_nested = value.kind == "object" and not self._dialect.is_metadata(value)
            if is_nested and present and present.kind == "object":
                yield from self.edits(value, present, writer, {})
                continue
            for name, content in self._gained(value).items():
                other = target.members.get(name)
                if other is None:
                    waiting[name] = content
                elif isinstance(content, dict) and self._lacks_mark(other):
                    yield writer.appended(content, other)
        if waiting:
            yield writer.appended(waiting, target)

    def _lacks_mark(self, value: Value) -> bool:
        """Return whether a value is ARB's metadata, which does not yet mark a draft."""
        is_metadata = self._dialect.is_metadata(value) and value.kind == "object"
        return is_metadata and _MARK not in value.members

    def _gained(self, value: Value) -> Members:
        """Return what a translation gains for a value of the source that it lacks."""
        if value in self._gains:
            return self._gains[value]
        if self._dialect.is_metadata(value) or value in self._unfilled:
            return {}
        if value.kind == "constant":
            return {value.key: Constant(value.text)}
        if value.kind == "string":
            is_a_form = self._dialect.plural_keys(value) is not None
            return {} if is_a_form else {value.key: value.text}
        inner: Members = {}
        for member in value.members.values():
            inner |= self._gained(member)
        if value.members and not inner:
            return {}
        return {value.key: list(inner.values()) if value.kind == "array" else inner}


def _forms_by_key(unit: Message, filled: Filled, usual: Plurals) -> dict[Key, str]:
    """Return a message's forms as they are written. In ICU, `'{` would quote the argument."""
    forms = filled.forms
    if "'{" not in unit.source:
        forms = [form.replace("'{", "’{") for form in forms]
    return dict(zip(unit.form_keys(unit.rule(usual) or usual), forms, strict=True))


def _possible_keys(keys: PluralKeys) -> list[Key]:
    """Return the keys that a plural message may have in any language."""
    if keys.are_numbered:
        return [keys.base, keys.general, *(f"{keys.base}_{form}" for form in range(6))]
    return [f"{keys.base}_{name}" for name in ("one", "two", "few", "many", "other")]


def _top_names(root: Value) -> set[str]:
    """Return the keys at the top of a file, in the form that all its translations share."""
    keys = (str(key) for key in root.members if not str(key).startswith(("@", "$")))
    return {_PLURAL_SUFFIX.sub("", key).partition(".")[0] for key in keys}


def _locale_in_name(out: Path, language: str) -> str:
    """Return a locale as the file's name spells it, since Flutter refuses any other spelling."""
    name = split_name(out)
    is_named_so = name.language is not None and suits(name.language, language)
    spelled = name.code if is_named_so else language
    return spelled.replace("-", "_")
