"""Which two columns of a table hold the source and the target."""

from collections.abc import Sequence

from kformer.messages import KformerError


def parse_columns(columns: str | Sequence[str] | None) -> tuple[str, str] | None:
    if columns is None:
        return None
    names = [str(name).strip() for name in (columns.split(",") if isinstance(columns, str) else columns)]
    if len(names) != 2 or not all(names) or names[0].casefold() == names[1].casefold():
        raise KformerError(f"--columns takes two different names or numbers, such as en,de, not {columns!r}.")
    return names[0], names[1]
