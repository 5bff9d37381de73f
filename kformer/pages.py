"""Filling the template of an HTML page. Each page is one file that loads nothing else."""

from typing import Any

import jinja2

from kformer.messages import printable


def render(template: str, **values: Any) -> str:
    """Every value is escaped, and control characters are spelled out, so that users' text stays text."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("kformer", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: printable(value) if type(value) is str else value,  # markup is a subclass of `str`
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template(template).render(values)
