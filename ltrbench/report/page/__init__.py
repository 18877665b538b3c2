"""`report.html`: one file, with its charts' library inside, that needs no network."""

from html import escape

from ltrbench.report.page import background, browser, features, outcome, training
from ltrbench.report.page.html import render
from ltrbench.report.page.study import Study

__all__ = ["Study", "apology", "to_html"]

SECTIONS = {
    "Results": outcome.results,
    "Differences": outcome.differences,
    "Depth": outcome.depth,
    "Sweeps": training.sweeps,
    "Cost": training.cost,
    "Learning": training.curves,
    "Spread": outcome.spread,
    "Slices": outcome.slices,
    "Features": features.importance,
    "Queries": browser.section,
    "Data": background.data,
    "Reproduce": background.reproduce,
}


def to_html(study: Study) -> str:
    sections = {name: section for name, build in SECTIONS.items() if (section := build(study))}
    return render(study.title, outcome.verdict(study), sections)


def apology(title: str, problem: str) -> str:
    return (
        f'<!doctype html><meta charset="utf-8"><title>{escape(title)}</title>'
        f"<p>{escape(problem)}</p><p>The run itself is whole: see summary.md.</p>\n"
    )
