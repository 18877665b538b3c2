"""A model in its library's own format."""

from contextlib import suppress
from dataclasses import replace

from ltrbench.backends.ranker import Member, Ranker
from ltrbench.dataset import Matrix
from ltrbench.export.plain import Refusal, Tree
from ltrbench.export.sources import terms_of
from ltrbench.export.verify import Reference, verify
from ltrbench.export.writers.base import Wishes, Written, order_note
from ltrbench.results.shipping import Check

_KINDS = {
    "lightgbm": "a model for lightgbm.Booster(model_file=...)",
    "xgboost": "a JSON model for xgboost.Booster(model_file=...)",
    "catboost": 'a model for CatBoost().load_model(..., format="json")',
}


class Native:
    """Has the attributes of a `Translation`."""

    def __init__(self, ranker: Ranker, rows: Matrix, wishes: Wishes) -> None:
        if len(ranker.members) > 1:
            raise Refusal(
                f"The model is an average of {len(ranker.members)}, and a native file holds one. "
                "--to onnx can hold an average."
            )
        self.ranker, self.rows, (member,) = ranker, rows, ranker.members
        self.features, self.codes = ranker.transform.names, ranker.transform.categories
        notes = [order_note(self.features, 0)]
        if member.weight != 1:
            notes.append(f"The model's scores are this file's × {member.weight:.9g}.")
        if self.codes and member.backend in ("catboost", "neural"):
            notes.append("Categories come after the other features, as a 0/1 column for each code.")
        if member.backend == "xgboost" and wishes.path.suffix != ".json":
            notes.append("XGBoost goes by a file's suffix, so name it .json before loading it.")
        kind = _KINDS.get(member.backend, f"the {member.backend} backend's own format")
        self.written = Written(member.model.encode(), kind, notes)

    def verify(self) -> Check:
        member, trees = self.ranker.members[0], list[Tree]()
        with suppress(Refusal, RecursionError):  # the library needs no help to read its own model
            trees += terms_of(self.ranker)[0].margin.trees
        loaded = Member(member.backend, self.written.content.decode(), member.weight)
        exported = Reference(replace(self.ranker, members=(loaded,)))
        consumer = f"{member.backend} itself"
        return verify(consumer, exported.score, Reference(self.ranker), trees, self.rows)
