"""Generated data in which the truth is known."""

import numpy as np
import pandas as pd

MARKETS = {"us": 0.6, "de": 0.25, "fr": 0.1, "jp": 0.045, "is": 0.005}


def planted(queries=600, rows=10, seed=0):
    """`useful` and `weak` decide the grades; `useless` and the query's own columns do not."""
    rng = np.random.default_rng(seed)
    useful, weak, useless, luck = rng.normal(size=(4, queries * rows))
    markets = np.repeat(list(MARKETS), [round(share * queries) for share in MARKETS.values()])
    return pd.DataFrame(
        {
            "qid": np.repeat([f"q{number}" for number in range(queries)], rows),
            "doc_id": [f"d{number}" for number in range(queries * rows)],
            "label": np.digitize(useful + 0.5 * weak + 0.4 * luck, [0.3, 1.2]),
            "useful": useful,
            "weak": weak,
            "useless": useless,
            "market": np.repeat(np.resize(markets, queries), rows),
            "searches": np.repeat(rng.permutation(queries) + 1, rows),
        }
    )


def noisy_scores(rows, seed, damaged=(), damage=2.0):
    """Equally good under every seed, except in the damaged markets."""
    noise = np.where(rows.market.isin(damaged), damage, 1.0)
    return rows.label + noise * np.random.default_rng(seed + 1).normal(size=len(rows))
