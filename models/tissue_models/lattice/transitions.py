"""`transitions.parquet`: what each cell type was trained and scored on."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from tissue.files import replacing
from tissue.lattice.settings import LatticeScenario
from tissue_models.lattice.policy_file import LearnedPolicy


def write_transitions(path: Path, policy: LearnedPolicy, settings: LatticeScenario) -> None:
    """A rule or phenotype that a row's type does not have is null."""
    tables = []
    for name, record in policy.records.items():
        rules, phenotypes = settings.rules_of(name), list(settings.types[name].phenotypes)
        columns = {
            "type": np.full(len(record.actions), name),
            "probe": record.probe,
            "held_out": record.held_out,
            "count": record.counts.astype(np.int64),
            "phenotype": np.array(phenotypes)[record.actions.astype(np.int64)],
            "reward": record.rewards.astype(np.float32),
        }
        for prefix, names, values in (
            ("term", rules, record.states),
            ("open", phenotypes, record.allowed),
            ("next_term", rules, record.next_states),
            ("next_open", phenotypes, record.next_allowed),
        ):
            columns |= {f"{prefix}_{key}": column for key, column in zip(names, values.T, strict=True)}
        tables.append(pa.table(columns))
    with replacing(path) as draft:
        pq.write_table(pa.concat_tables(tables, promote_options="default"), draft)
