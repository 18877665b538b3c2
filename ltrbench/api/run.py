"""Train and score every model of a config."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from time import perf_counter
from typing import Any

from ltrbench.api.compare import study
from ltrbench.api.load import ConfigLike, DataLike, Location, Overrides, Request
from ltrbench.api.report import own_question
from ltrbench.api.saving import check_slices, describe_data, describe_slices, finish, provenance
from ltrbench.api.sides import Side
from ltrbench.api.target import target_findings
from ltrbench.config import Config
from ltrbench.dataset import Dataset
from ltrbench.errors import InputError, under
from ltrbench.experiment.explaining import Explainer
from ltrbench.experiment.folds import make_folds, resolve_split
from ltrbench.experiment.runner import Experiment, features_of
from ltrbench.experiment.scheduler import Progress, Scheduler
from ltrbench.experiment.sizing import choose_executor
from ltrbench.inspection.copies import without_copies
from ltrbench.inspection.survey import survey
from ltrbench.report.inspection import describe_columns
from ltrbench.results import Finding, Run
from ltrbench.runs.cache import Cache, key_of
from ltrbench.runs.folder import check_destination
from ltrbench.splits import Fold


@dataclass(frozen=True)
class Resources:
    """How a job is carried out. None of it changes a figure."""

    jobs: int | None = None
    cluster: str | None = None
    cache: bool = True
    progress: Progress = Progress()  # noqa: RUF009


@dataclass(frozen=True)
class Session:
    """A checked config with its data and folds, and a scheduler to train on them."""

    config: Config
    data: Dataset
    folds: list[Fold]
    findings: list[Finding]
    scheduler: Scheduler


def run(
    config: ConfigLike,
    data: "DataLike | None" = None,
    *,
    out: Location | None = None,
    overrides: Overrides = (),
    save: bool = True,
    overwrite: bool = False,
    jobs: int | None = None,
    cluster: str | None = None,
    cache: bool = True,
    **columns: Any,
) -> Run:
    """Run a config (a file or a dict), or the built-in line-up on some data.

    `data` replaces the config's files, `overrides` sets dotted keys as `--set` does, and `columns`
    are keys of the `data` section. A failed trial does not raise: see `Run.failures`.
    """
    request = Request.of(config, data, overrides, columns)
    resources = Resources(jobs, cluster, cache)
    return run_request(request, resources, Path(out) if out else None, save, overwrite)


def run_request(
    request: Request,
    resources: Resources,
    out: Path | None = None,
    save: bool = True,
    overwrite: bool = False,
) -> Run:
    started = perf_counter()
    if save:
        check_destination(out, overwrite)
    with open_session(request, resources) as session:
        config, data = session.config, session.data
        outcome = Experiment(config, data, session.folds).run(session.scheduler)
        rows = [model.name for model in outcome.models]
        baseline = config.baseline or next(iter(config.models))
        result = Run(
            config.name or (config.data.files[0].stem if config.data.files else "run"),
            config.ruler,
            config.reported_metrics,
            config.primary,
            next(row for row in rows if row == baseline or row.startswith(f"{baseline}[")),
            tuple(outcome.models),
            _resolved(config),
            describe_data(data, session.folds),
            provenance(request.source.path, perf_counter() - started),
            tuple(session.findings),
            describe_slices(config),
        )
        if save and config.explain:
            explainer = Explainer(result, data, session.folds, outcome.rankers, config.explain)
            result = explainer.explained(session.scheduler, _notable(result, explainer.most_shown))
        return finish(result, out, save, overwrite, outcome.rankers, outcome.valid)


def _notable(run: Run, most: int) -> dict[str, list[str]]:
    """For each model that is tested, the queries that its page lists first."""
    if not run.queries:
        return {}
    compared = study([Side(run)], own_question(run))
    names = [entry.name for entry in compared.contenders if entry.model.named]
    return {name: compared.notable(most, name) for name in names}


def dry_run(request: Request, resources: Resources) -> None:
    """Check everything and announce the trials, but train none."""
    with open_session(request, replace(resources, jobs=1, cluster=None)) as session:
        session.scheduler.dry = True
        Experiment(session.config, session.data, session.folds).run(session.scheduler)


@contextmanager
def open_session(
    request: Request,
    resources: Resources,
    expand: Callable[[Config, Dataset], Config] = lambda config, _: config,
) -> Iterator[Session]:
    """`expand` may change the models in the light of the data, before workers are counted."""
    config = request.source.build()
    if resources.jobs is not None and resources.jobs < 1:
        raise InputError("jobs must be 1 or more. Leave it out to use every core.")
    with request.source.blame(), Cache.open(resources.cache) as cache:
        data = request.read(config, cache)
        for line in describe_columns(data):
            resources.progress.note(line)
        config = config.model_copy(update={"split": resolve_split(config.split, data)})
        config = expand(config, data)
        check_slices(config, data)
        folds, findings = _checked_folds(config, data, cache)
        for finding in target_findings(config, data):
            resources.progress.note(f"Warning: {finding.message}")
            findings.append(finding)
        with choose_executor(
            config, data, len(folds), cache, resources.jobs, resources.cluster
        ) as executor:
            yield Session(
                config, data, folds, findings, Scheduler(data, executor, cache, resources.progress)
            )


def _checked_folds(config: Config, data: Dataset, cache: Cache) -> tuple[list[Fold], list[Finding]]:
    folds, used = make_folds(config.split, data), set[str]()
    for name, model in config.models.items() if data.feature_names else ():
        with under("models", name):
            used.update(features_of(model, data))

    def check() -> dict[str, Any]:
        findings, originals = survey(data, folds, config, used)
        if not any(finding.severity == "stop" for finding in findings):
            config.ruler.prepare(
                data, config.reported_metrics
            )  # refuses labels that it cannot take
        return {"findings": list(map(asdict, findings)), "originals": originals}

    settings = config.model_dump(include={"data", "split"}), config.ruler, config.reported_metrics
    content = data.digest(), data.query_ids.tolist(), data.ids_shared, dict(data.roles)
    sides = [[side.tolist() for side in (f.train, f.valid, f.test)] for f in folds]
    record = cache.remember(key_of("survey", settings, content, sides, sorted(used)), check)
    findings = [Finding(**finding) for finding in record["findings"]]
    if stops := [finding.message for finding in findings if finding.severity == "stop"]:
        files = config.data.files
        raise InputError((f"{files[0]}: " if files else "") + "\n".join(stops[:5]))
    folds = without_copies(folds, record["originals"])
    if not all(len(fold.train) for fold in folds):
        raise InputError("Every training query is a copy of a test query. Give other test queries.")
    return folds, findings


def _resolved(config: Config) -> dict[str, Any]:
    """The config with its defaults written out, in a form that can be run again."""
    data = config.data.relative_to(Path.cwd())
    models = {n: m.model_dump(mode="json", exclude_unset=True) for n, m in config.models.items()}
    return config.model_dump(mode="json", exclude={"models", "seeds"}, exclude_none=True) | {
        "data": data.model_dump(mode="json", exclude_defaults=True),
        "seeds": config.seed_list,
        "slices": describe_slices(config),
        "models": models,
    }
