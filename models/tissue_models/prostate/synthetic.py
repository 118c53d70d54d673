"""A synthetic cohort. No real patient is in it, and it does not come from the three-compartment model.

    PSA = tumor × (basal + (1 - basal) × androgen) + resistant

Androgen falls within weeks of a start, and comes back some months after a stop. The tumor shrinks without
it and grows with it, ever more slowly. Rates drift from cycle to cycle, and some patients relapse. Doctors
act on noisy values. The constants are calibrated to summary figures of the Canadian trial.
"""

from datetime import date, timedelta
from pathlib import Path

import numpy as np

from tissue_models.prostate.records import Record


def synthesize(count: int = 72, seed: int = 0, *, visit_days: int = 28, fixed: bool = False) -> list[Record]:
    """With `fixed`, off periods last as drawn beforehand, whatever PSA does."""
    rngs = np.random.default_rng(seed).spawn(count)
    return [_patient(f"synthetic-{n:03}", rng, visit_days, fixed) for n, rng in enumerate(rngs, 1)]


def _patient(name: str, rng: np.random.Generator, visit_days: int, fixed: bool) -> Record:
    def around(median: float, spread: float) -> float:
        return float(median * np.exp(spread * np.clip(rng.standard_t(6), -4, 4)))

    tumor, basal, androgen = around(14, 0.5), min(around(0.07, 0.8), 0.5), 1.0
    fall, shrink, growth, lag = around(0.05, 0.35), around(0.003, 0.5), around(0.0034, 0.65), around(115, 0.5)
    resistant, escape = around(0.01, 1.5) * (rng.random() < 0.3), around(0.0065, 0.4)
    threshold = around(11, 0.15) if rng.random() < 0.75 else around(5, 0.35)
    noise, floor, last_day = around(0.17, 0.3), rng.choice([0.0, 0.02, 0.1]), rng.uniform(1200, 2400)
    rows, on, day, began, wander, failed = [], True, 0, 0, 0.0, False
    due, limit = around(272, 0.05), threshold
    while day <= last_day:
        true = tumor * (basal + (1 - basal) * androgen) + resistant
        slip = around(1, 0.7) if rng.random() < 0.02 else 1
        psa = max(round(true * np.exp(wander) * around(1, 0.08) * slip + rng.normal(0, 0.03), 1), floor)
        switch = False
        if on and day - began >= due and not failed:
            failed, switch = psa > 4, psa <= 4
            last_day = min(last_day, day + rng.uniform(0, 300)) if failed else last_day
            due, limit = around(250, 0.5), threshold * around(1.06, 0.27)
            if began:
                growth, lag = growth * around(1.2, 0.55), lag * around(0.8, 0.45)
        elif not on and (day - began >= due if fixed or rng.random() < 0.01 else psa > limit):
            switch, due = True, around(272, 0.05)
            basal, fall = min(basal * around(1.45, 0.3), 0.7), fall * around(0.85, 0.2)
        if switch:
            on, began = not on, day
        blank = day > 0 and rng.random() < (0.25 if switch else 0.1)
        rows.append((day, np.nan if blank else psa, on))
        gap = max(7, round(rng.normal(visit_days, visit_days / 8)))
        if rng.random() < 0.27:  # a visit for a dose or another test
            rows.append((day + int(rng.integers(1, gap)), np.nan, on))
        for since in range(day - began, day - began + gap):
            if on:
                androgen, tumor = androgen * (1 - fall), tumor * (1 - shrink)
            else:
                androgen += 0.03 * (1 / (1 + np.exp(4 - 4 * since / lag)) - androgen)
                tumor *= 1 + growth * androgen * np.log(200 / tumor) / 3
            resistant *= 1 + escape * (1 if on else 0.3) * (1 - resistant / 300)
        memory = 0.7 ** (gap / 28)
        day, wander = day + gap, memory * wander + np.sqrt(1 - memory**2) * noise * rng.standard_t(6)
    days, values, flags = map(np.array, zip(*rows, strict=True))
    outcome = "relapse" if failed else "no relapse"
    return Record(
        name, days + float(rng.integers(8800, 9400)), values, flags, np.zeros(len(days), bool), outcome
    )


def write_trial_file(record: Record, path: Path, rng: np.random.Generator) -> None:
    """The trial's ten columns, with the quirks of its files. None of them changes what the record says."""
    digits, lines = 6 if rng.random() < 0.15 else 0, []
    cycles = np.cumsum(np.diff(record.treated.astype(int), prepend=0) > 0)
    changes = np.diff(record.treated, prepend=not record.treated[0])
    stray = rng.choice(np.flatnonzero(~changes)) if rng.random() < 0.05 else -1
    for row, (day, psa, on) in enumerate(zip(record.day, record.psa, record.treated, strict=True)):
        when = date(1975, 1, 1) + timedelta(days=day)
        doses = rng.choice(['"200",', '"200","7.5"', '"Casodex 50","22.5"']) if on else ","
        value = "" if np.isnan(psa) else f"{psa:.6f}" if digits else f"{psa:g}"
        head = f"{record.patient},{when.year}/{when.month}/{when.day} 0:00:00,{doses}"
        tail = f"{day:.{digits}f},{day - record.day[0] + 12:.0f}"
        line = f"{head},{value},,{cycles[row]},{3 if row == stray else int(on)},{tail}"
        if row and rng.random() < (0.01 if changes[row] else 0.003):  # the day again, as it was before
            line = f"{head},,,{cycles[row]},{int(record.treated[row - 1])},{tail}\n{line}"
        lines.append(line)
    if rng.random() < 0.2:
        lines.append(lines.pop(rng.integers(len(lines))))
    path.write_text("\n".join(lines) + "\n", "utf-8", newline="\r\n" if rng.random() < 0.5 else "\n")
