"""`kformer settings`."""

from typing import Annotated, Literal, get_args, get_origin

from typer import Option

from kformer.presets import PRESETS, preset_values


def settings(
    preset: Annotated[str, Option(metavar="P", help=f"Show the values of one of {', '.join(PRESETS)}.")] = "default",
) -> None:
    """List the keys that --set takes, with their default values. docs/settings.md explains each."""
    # Imported here, so that `kformer --help` does not wait for pydantic.
    from kformer.config import ATTENTIONS, Settings
    from kformer.data.copying import FOR_LANGUAGE
    from kformer.training import auto_settings

    automatic = {*FOR_LANGUAGE, "decoding.max_source_length", *(auto_settings.NAMES if preset == "default" else ())}
    for section_name, section in Settings().replace(preset_values(preset)):
        for name, value in section:
            key, kind = f"{section_name}.{name}", type(section).model_fields[name].annotation
            notes = [f"one of {', '.join(get_args(kind))}"] if get_origin(kind) is Literal else []
            notes += [f"one of {', '.join(ATTENTIONS)}, or a registered class"] * (key == "model.attention")
            notes += ["may adapt to the corpus"] * (key in automatic)
            print(f"{f'{key}={str(value).lower()}':<36}{'  # ' * bool(notes)}{'; '.join(notes)}".rstrip())
