"""What the engine named under `target` could not serve."""

from ltrbench.config import Config
from ltrbench.dataset import Dataset
from ltrbench.results import Finding


def target_findings(config: Config, data: Dataset) -> list[Finding]:
    if config.target:
        raise NotImplementedError
    return []
