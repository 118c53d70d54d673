"""Predict what a cancer cell will be doing in 24 hours, from what it senses now.

python predict_fate.py RUN RUN [RUN...]     with runs of vascular_tumor that differ in their seeds
python predict_fate.py                      makes four such runs first, and then removes them
"""

import sys
import tempfile
from pathlib import Path

import pandas as pd
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import accuracy_score, f1_score
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict

import tissue
from tissue.results.run import Run

AHEAD_H = 24


def examples(run: Run) -> pd.DataFrame:
    """Each cancer cell of each snapshot, with its phenotype a day later, or "dead"."""
    # The rows between snapshots were kept because of their outcome, so they would give it away.
    cells = run.phenotypes.query("sampled and type == 'cancer'")
    later = cells[["time_h", "cell_id"]].assign(
        time_h=cells.time_h - AHEAD_H, later=cells.phenotype.astype(str)
    )
    known = cells[cells.time_h.isin(later.time_h)]
    return known.merge(later, "left", on=["time_h", "cell_id"]).fillna({"later": "dead"})


def evaluate(runs: list[Run]) -> pd.DataFrame:
    table = pd.concat(examples(run).assign(run=number) for number, run in enumerate(runs))
    # The dictionary leaves out the phenotype, its Q and reward, the fate, the ids and the weights.
    features = table[runs[0].features].drop(columns="type").dropna(axis=1, how="all")
    forest = RandomForestClassifier(40, min_samples_leaf=10, max_samples=0.3, n_jobs=-1, random_state=0)
    # Cells of one run share ancestors and surroundings, so each run is predicted from the others.
    guesses = {
        "random forest": cross_val_predict(
            forest, features, table.later, groups=table.run, cv=LeaveOneGroupOut()
        ),
        "nothing changes": table.phenotype.astype(str),
    }
    scores = {
        name: [len(table), accuracy_score(table.later, guess), f1_score(table.later, guess, average="macro")]
        for name, guess in guesses.items()
    }
    return pd.DataFrame.from_dict(scores, "index", columns=["cells", "accuracy", "mean F over fates"])


def main() -> None:
    if len(sys.argv) == 2:
        sys.exit(__doc__)
    lean = {
        "duration": "14 day",
        "policy.kind": "rules",
        "output": {"frames_every": "0 h", "picture": False, "report": False},
    }
    with tempfile.TemporaryDirectory() as scratch:
        runs = [tissue.load(folder) for folder in sys.argv[1:]] or [
            tissue.run("vascular_tumor", out=Path(scratch, str(seed)), seed=seed, set=lean)
            for seed in range(4)
        ]
        print(evaluate(runs).round(3))


if __name__ == "__main__":
    main()
