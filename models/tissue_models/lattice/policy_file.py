"""A learned policy as a NumPy archive: arrays of numbers and a JSON header, with no pickle."""

import json
import zipfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tissue.errors import ScenarioError
from tissue.files import replacing
from tissue.lattice.settings import LatticeScenario
from tissue_learning.memory import Record
from tissue_learning.svr import KERNELS, Ensemble, Hyperparameters, Regression

FORMAT = 1
MAX_BYTES = 500_000_000
_ARRAYS = {"vectors": np.float64, "actions": np.int64, "coefficients": np.float64}


class LearnedPolicy(NamedTuple):
    """By cell type: the values of its phenotypes, an account of their training, and its transitions."""

    ensembles: dict[str, Ensemble]
    accounts: dict[str, dict[str, Any]]
    records: dict[str, Record]


def _signature(settings: LatticeScenario, name: str) -> dict[str, list[str]]:
    rules = [f"{key} on {rule.variable}" for key, rule in settings.rules_of(name).items()]
    return {"rules": rules, "phenotypes": list(settings.types[name].phenotypes)}


def write_policy(path: Path, policy: LearnedPolicy, settings: LatticeScenario) -> None:
    types = {}
    arrays: dict[str, Any] = {}
    for name, ensemble in policy.ensembles.items():
        members = []
        for member, weight in zip(ensemble.members, ensemble.weights, strict=True):
            scalars = {"kernel": member.kernel, "weight": weight, "intercept": member.intercept}
            members.append(scalars | member.hyperparameters._asdict())
            arrays |= {f"{name}.{member.kernel}.{key}": getattr(member, key) for key in _ARRAYS}
        if record := policy.records.get(name):
            arrays |= {f"{name}.transitions.{key}": column for key, column in record._asdict().items()}
        types[name] = _signature(settings, name) | {
            "members": members,
            "handicaps": ensemble.handicaps,
            "training": policy.accounts[name],
        }
    header = np.frombuffer(json.dumps({"format": FORMAT, "types": types}).encode(), np.uint8)
    with replacing(path) as draft:
        np.savez_compressed(draft, allow_pickle=False, header=header, **arrays)


def read_policy(path: Path, settings: LatticeScenario) -> LearnedPolicy:
    """A policy that has the scenario's types, with the same rules and phenotypes in the same order."""

    def refuse(problem: str) -> ScenarioError:
        return ScenarioError("policy.file", f"'{path}' {problem}")

    if not path.is_file():
        raise refuse("is not a file. Name the policy.npz of a run folder.")
    try:
        with zipfile.ZipFile(path) as packed:
            if sum(entry.file_size for entry in packed.infolist()) > MAX_BYTES:
                raise refuse(f"unpacks to more than the limit of {MAX_BYTES:,} bytes.")
        with np.load(path, allow_pickle=False) as archive:
            header = json.loads(archive["header"].tobytes())
            if header["format"] != FORMAT:
                raise refuse(
                    f"has format {header['format']}, and this release reads {FORMAT}. Upgrade Tissue."
                )
            policy = LearnedPolicy({}, {}, {})
            for name in filter(settings.rules_of, settings.types):
                if (saved := header["types"].get(name)) is None:
                    raise refuse(f"has no {name} cells. Remove policy.file to train them.")
                for part, wanted in _signature(settings, name).items():
                    if saved[part] != wanted:
                        difference = f"the {name} {part} {saved[part]}, not {wanted}"
                        raise refuse(f"was trained with {difference}. Remove policy.file to train anew.")
                policy.ensembles[name] = _ensemble(archive, name, saved)
                policy.accounts[name] = dict(saved["training"])
                float(policy.accounts[name].get("score", {}).get("f_measure", 0))  # a run reports it
                if f"{name}.transitions.states" in archive:
                    policy.records[name] = _record(archive, name, saved)
            return policy
    except (ScenarioError, PermissionError):
        raise
    except Exception:  # damaged bytes make zipfile, zlib and NumPy raise a dozen kinds
        raise refuse("is damaged, or is no policy. Name the policy.npz of a run folder.") from None


def _record(archive: Any, name: str, saved: dict[str, Any]) -> Record:
    record = Record(*(archive[f"{name}.transitions.{key}"] for key in Record._fields))
    count, terms, phenotypes = len(record.actions), len(saved["rules"]), len(saved["phenotypes"])
    shapes = [
        (count, terms),
        (count, phenotypes),
        (count,),
        (count,),
        (count, terms),
        (count, phenotypes),
        *[(count,)] * 3,
    ]
    if [column.shape for column in record] != shapes or not np.isin(record.actions, range(phenotypes)).all():
        raise ValueError(name)
    return record


def _ensemble(archive: Any, name: str, saved: dict[str, Any]) -> Ensemble:
    action_count, members, weights = len(saved["phenotypes"]), [], []
    for entry in saved["members"]:
        vectors, actions, coefficients = (
            np.ascontiguousarray(archive[f"{name}.{entry['kernel']}.{key}"], dtype)
            for key, dtype in _ARRAYS.items()
        )
        weight, intercept, *tuned = (
            float(entry[key]) for key in ("weight", "intercept", *Hyperparameters._fields)
        )
        # Kernels do not check their indices.
        if not (
            entry["kernel"] in KERNELS
            and vectors.shape == (actions.size, 2 * len(saved["rules"]))
            and actions.shape == coefficients.shape == (actions.size,)
            and np.isin(actions, range(action_count)).all()
            and all(
                (np.abs(part) < 1e15).all() for part in (vectors, coefficients, [weight, intercept, *tuned])
            )
        ):
            raise ValueError(name)
        members.append(
            Regression(
                entry["kernel"],
                Hyperparameters(*tuned),
                action_count,
                vectors,
                actions,
                coefficients,
                intercept,
            )
        )
        weights.append(weight)
    handicaps = tuple(map(float, saved["handicaps"]))
    if len(handicaps) not in (0, action_count) or not (np.abs(handicaps) < 1e15).all():
        raise ValueError(name)
    return Ensemble(action_count, tuple(members), tuple(weights), handicaps)
