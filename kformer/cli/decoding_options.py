"""The argument and the options of the commands that run a model. Each option's default is the model's own."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

ModelArgument = Annotated[Path, Argument(metavar="MODEL", help="A model folder, such as the --out of a run.")]
BeamOption = Annotated[int | None, Option(metavar="K", help="The beam's width; 1 is greedy.")]
RepeatOption = Annotated[int | None, Option(metavar="N", help="Let no N pieces in a row come twice in a sentence.")]
SplitOption = Annotated[
    bool | None, Option("--split/--no-split", help="Whether to split each line into sentences.", show_default=False)
]
