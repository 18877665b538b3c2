"""What is in a file, and what in it would spoil an experiment."""

from typing import Any

from ltrbench.api.load import ConfigLike, Overrides, Request
from ltrbench.errors import InputError
from ltrbench.experiment.folds import make_folds, resolve_split
from ltrbench.inspection.survey import describe, survey
from ltrbench.results import Finding, Inspection


def inspect(data: ConfigLike, *, overrides: Overrides = (), **columns: Any) -> Inspection:
    """Describe some data, or a config's, and make the checks that `run` would make."""
    request = Request.of(data, None, overrides, columns)
    config = request.source.build()
    with request.source.blame():
        dataset = request.read(config)
        split = resolve_split(config.split, dataset)
        try:
            folds, unsplit = make_folds(split, dataset), []
        except InputError as error:
            folds, unsplit = [], [Finding("few_queries", str(error), "stop")]
        findings, _ = survey(dataset, folds, config, dataset.feature_names)
    return describe(dataset, unsplit + findings)
