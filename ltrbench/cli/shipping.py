"""Options that `predict` and `export` share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

RunFolder = Annotated[Path, Argument(metavar="RUN", help="A run folder, or RUN:MODEL.")]
ModelName = Annotated[
    str | None, Option(metavar="NAME", help="Which model. [default: the best on validation]")
]
Refit = Annotated[
    bool, Option("--refit", help="Train on all queries, as is always done after folds.")
]
MovedData = Annotated[
    list[Path] | None,
    Option(metavar="FILE", help="The run's data, if it has moved. Repeat it for several files."),
]
