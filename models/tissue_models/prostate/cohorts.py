"""The paper's studies of a cohort: its prior, its tables of agreement and its lead-in experiment."""

from typing import Any

import numpy as np

from tissue.errors import TissueError
from tissue.kernels import Array
from tissue.spellings import BLANKS
from tissue.tables import read_table
from tissue_learning.contingency import fisher
from tissue_models.prostate import paper
from tissue_models.prostate.dynamics import states_on, types
from tissue_models.prostate.job import Job, Rows
from tissue_models.prostate.names import NAMES, TYPES
from tissue_models.prostate.posterior import Posterior, psa_at
from tissue_models.prostate.prior import LEVELS, Cycles, Prior
from tissue_models.prostate.records import PATIENT, Note, Record, folded, patient_names

MIN_PATIENTS = 15  # a covariance of 13 parameters needs more fits than that
MAX_OUTCOMES = 12
LEAD_IN, VISIT, COURSE = 112, 28, 252  # days
# Each fit's cut, and whether it has the prior; and the pairs of the paper's Tables 1 to 8.
FITS = {
    "no_prior": (None, False),
    "whole": (None, True),
    "1.5_cycles": (1.5, True),
    "0.5_cycles": (0.5, True),
}
PAIRS = [("outcome", name) for name in FITS]
PAIRS += [("whole", "no_prior"), ("whole", "1.5_cycles"), ("1.5_cycles", "no_prior"), ("whole", "0.5_cycles")]


def _type(job: Job, record: Record, prior: bool = True) -> str:
    return TYPES[types(paper.fit(record, job.prior if prior else None, job.seed)[0])[0]]


def _outcomes(job: Job, file: str) -> dict[str, str]:
    """Those that the file gives, under the patients' names in the records."""
    table = read_table(file, [PATIENT, "outcome"])
    names = [folded(name) for name in patient_names(table)]
    first = np.unique(names, return_index=True)[1]
    table.require(np.isin(np.arange(len(names)), first), "names a patient again. Keep one row for each.")
    given = {name: it for name, it in zip(names, table.texts("outcome"), strict=True) if it not in BLANKS}
    found = {it.patient: given[folded(it.patient)] for it in job.records if folded(it.patient) in given}
    if not found:
        raise TissueError(
            f"{file}: gives no outcome of a patient in the records. Use the same names in both."
        )
    problem = "gives no outcome for this patient."
    job.notes += [Note(file, 0, it.patient, False, problem) for it in job.records if it.patient not in found]
    return found


def agreement(job: Job) -> Rows:
    outcomes = {record.patient: record.outcome for record in job.records}
    if file := job.settings.analysis.outcomes_file:
        outcomes |= _outcomes(job, file)
    if len({outcomes[record.patient].casefold() for record in job.records} - {""}) > MAX_OUTCOMES:
        raise TissueError(f"there are more than the limit of {MAX_OUTCOMES} different outcomes. Group them.")

    def labels(record: Record) -> dict[str, str]:
        fitted = {name: _type(job, record.cut(cycles), prior) for name, (cycles, prior) in FITS.items()}
        return {"patient": record.patient, "outcome": outcomes[record.patient].casefold()} | fitted

    return _tabulate(job, job.each("Fitting", labels), PAIRS)


def lead_in(job: Job) -> Rows:
    """Each whole-record fit makes noisy values for 16 weeks off and one course, which are fitted afresh."""
    days = np.arange(0, LEAD_IN + COURSE + 1, VISIT)

    def labels(record: Record) -> dict[str, str]:
        truth = paper.fit(record, job.prior, job.seed)[0]
        rng = np.random.default_rng([job.seed, *record.patient.encode()])
        psa = states_on(truth, days, np.array([LEAD_IN]), first_on=False).sum(axis=1)[:, 0]
        psa = (psa + rng.normal(0, paper.NOISE, len(days))).clip(0)
        made = Record(record.patient, days, psa, days >= LEAD_IN, np.zeros(len(days), bool))
        return {"patient": record.patient, "generating": TYPES[types(truth)[0]], "lead_in": _type(job, made)}

    return _tabulate(job, job.each("Fitting", labels), [("generating", "lead_in")])


def _tabulate(job: Job, labels: list[dict[str, str]], pairs: list[tuple[str, str]]) -> Rows:
    cells: list[dict[str, Any]] = []
    shown = {}
    for down, across in pairs:
        if not (known := [(it[down], it[across]) for it in labels if it[down]]):
            continue
        kinds = sorted({kind for kind, _ in known}) if down == "outcome" else TYPES
        counts = np.array([[known.count((kind, other)) for other in TYPES] for kind in kinds])
        p, exact = fisher(counts)
        for kind, row in zip(kinds, counts, strict=True):
            counted = {f"type_{name}": count for name, count in zip(TYPES, row, strict=True)}
            cells.append({"rows": down, "columns": across, "row": kind} | counted | {"p": p, "exact": exact})
        same = "" if down == "outcome" else f"{counts.trace()} of {len(known)} agree, "
        shown[f"{down} × {across}"] = f"{same}p = {p:.2g}{'' if exact else ' (sampled)'}"
    job.write("types", labels)
    job.write("agreement", cells)
    return shown


def build_prior(job: Job) -> Rows:
    """The Gaussian comes from fits with no prior, as in the paper; the percentiles from posterior draws."""
    if (count := len(job.records)) < MIN_PATIENTS:
        raise TissueError(
            f"a prior needs at least {MIN_PATIENTS} patients, and {count} were read. Give more."
        )

    def study(record: Record) -> tuple[Array, Array, dict[str, Array]]:
        posterior = Posterior(record, job.prior, np.random.default_rng(job.seed))
        return paper.fit(record, None, job.seed)[0], posterior.parameters, _changes(posterior)

    best, draws, changes = zip(*job.each("Fitting", study), strict=True)
    fits, old, cycles = np.hstack(best), job.prior.cycles.model_dump(), {}
    # A trace of the old prior keeps the covariance invertible where every fit sits on one bound.
    covariance = np.cov(fits) + np.diag(np.square(job.prior.deviation)) * 1e-4
    deviation = np.sqrt(np.diag(covariance))
    for name in changes[0]:
        logs, spread = np.log(np.concatenate([it[name] for it in changes])), f"{name.split('_')[0]}_spread"
        low, middle, high = np.quantile(logs, [0.25, 0.5, 0.75]) if logs.size else np.zeros(3)
        share = logs.size / (logs.size + 10)  # the old figures count as ten cycles
        cycles[name] = float(np.exp(share * middle + (1 - share) * np.log(old[name])))
        cycles[spread] = float(min(3, share * (high - low) / 1.349 + (1 - share) * old[spread]))
    prior = Prior(
        format=1,
        source=f"Built from the records of {count} patients.",
        patients=count,
        mean=fits.mean(axis=1).tolist(),
        deviation=deviation.tolist(),
        correlation=(covariance / np.outer(deviation, deviation)).tolist(),
        percentiles=dict(zip(NAMES, np.quantile(np.hstack(draws), LEVELS, axis=1).T.tolist(), strict=True)),
        cycles=Cycles(**cycles),
    )
    (path := job.out / "prior.json").write_text(prior.model_dump_json(indent=1) + "\n", "utf-8")
    return {"Prior": f"{path}, from {count} patients. Name it in analysis.prior_file."}


def _changes(posterior: Posterior) -> dict[str, Array]:
    """What `Cycles` sums up, over the phases that ended by the last PSA value."""
    record = posterior.record
    ends = record.switches[record.switches <= posterior.last]
    psa = psa_at(np.median(posterior.levels(np.append(0, ends)), axis=1))[1:].clip(0.1, 1e4)
    first = int(not record.first_on)
    nadirs, waits = psa[first::2], np.diff(ends, prepend=0)[first + 1 :: 2]
    ratios = {"off_ratio": waits[1:] / waits[:-1], "nadir_ratio": nadirs[1:] / nadirs[:-1]}
    return {"restart_psa": psa[first + 1 :: 2]} | {name: it.clip(0.1, 10) for name, it in ratios.items()}
