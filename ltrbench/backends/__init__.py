"""One module per way of training a ranker, imported only when it is used."""

from ltrbench.backends.base import Backend, Facts, Scorer, Setting, Snapshot
from ltrbench.backends.job import Job

__all__ = ["Backend", "Facts", "Job", "Scorer", "Setting", "Snapshot"]
