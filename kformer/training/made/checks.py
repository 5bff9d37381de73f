"""Refusing a text or a model in the wrong language or direction, before any pairs are made.

Names and configs decide where they give the languages. The content is compared with the corpus too,
since they often do not.
"""

from collections.abc import Sequence

from kformer.data.likeness import Likeness
from kformer.data.monolingual import Text, language_of_file
from kformer.storage.description import read_description
from kformer.support.languages import Languages, name_of, suits
from kformer.support.messages import KformerError
from kformer.training.made.requests import Request


def check_languages(request: Request, languages: Languages) -> None:
    """Refuse a request whose files or model are marked for other languages than the run's."""
    wanted = request.direction(languages)
    for path in request.paths:
        named = language_of_file(path)
        if not suits(named, wanted.source):
            is_other_side = suits(named, wanted.target)
            advice = _advice_for_text(request) if is_other_side else "give another file"
            raise KformerError(
                f"{path} is named as {name_of(named)}, and --{request.kind} must be "
                f"{name_of(wanted.source)}; {advice}."
            )
    assert request.model
    found = read_description(request.model).languages
    if not found.suit(wanted):
        raise KformerError(
            f"{request.model} translates {found}, and {request.name} must be translated from "
            f"{wanted}; {_advice_for_model(request)}."
        )


def check_text(request: Request, text: Text, likeness: Likeness) -> None:
    """Refuse a text with a file that plainly belongs to the other side of the corpus."""
    for path, lines in text.samples.items():
        side = likeness.side_of(lines)
        if side and side != request.side:
            raise KformerError(
                f"{path} reads like the corpus's {side}s, and --{request.kind} must be like its "
                f"{request.side}s; {_advice_for_text(request)}."
            )


def check_translations(request: Request, translations: Sequence[str], likeness: Likeness) -> None:
    """Refuse a model that plainly writes the language that it should read."""
    if likeness.side_of(translations) == request.side:
        raise KformerError(
            f"{request.model} writes text like the corpus's {request.side}s, so it translates the "
            f"wrong way for --{request.kind}; {_advice_for_model(request)}."
        )


def _advice_for_text(request: Request) -> str:
    if request.side == "target":
        return "text in the source language goes with --source-text"
    return "text in the target language goes with --target-text"


def _advice_for_model(request: Request) -> str:
    if request.side == "target":
        return "give --reverse a model from the target language to the source language"
    return "give --teacher a model from the source language to the target language"
