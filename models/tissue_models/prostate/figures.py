"""A figure for each patient: the values, the fit, the forecast and its interval."""

import re

import numpy as np
from matplotlib.figure import Figure

from tissue_models.prostate.job import Job
from tissue_models.prostate.methods import Forecast
from tissue_models.prostate.names import NOTICE, TYPES
from tissue_models.prostate.records import Record

TICKS = np.array([0, 1, 2, 5, 10, 20, 50, 100, 300, 1000, 10_000, 100_000])


def draw_patients(job: Job, forecasts: list[Forecast]) -> None:
    (folder := job.out / "figures").mkdir()
    taken = set()
    for n, (record, forecast) in enumerate(zip(job.records, forecasts, strict=True), 1):
        name = "patient-" + re.sub(r"[^\w-]", "_", record.patient)[:50]
        while name.casefold() in taken:
            name += f"-{n}"
        taken.add(name.casefold())
        figure = _figure(record, record.cut(job.settings.analysis.cycles), forecast)
        figure.savefig(folder / f"{name}.png", dpi=100, pil_kwargs={"compress_level": 3})
        job.progress("Drawing", n, len(forecasts))


def _figure(record: Record, fitted: Record, forecast: Forecast) -> Figure:
    figure, day = Figure(figsize=(8, 4.4)), record.time
    axes = figure.add_axes((0.09, 0.2, 0.88, 0.66))
    phases = np.column_stack([record.starts, np.diff(record.starts, append=day[-1])])
    courses = phases[record.is_on(np.arange(len(phases)))].tolist()
    axes.broken_barh(
        courses, (0, 1), transform=axes.get_xaxis_transform(), color="0.92", label="on treatment"
    )
    if ranged := not np.isnan(forecast.low).all():
        ends = np.log1p([forecast.low, forecast.high])
        axes.fill_between(day, ends[0], ends[1], color="C0", alpha=0.25, lw=0, label="90% interval")
    axes.plot(day, np.log1p(forecast.psa), color="C0", label="median" if ranged else "forecast")
    axes.plot(day, np.log1p(fitted.psa), "o", color="k", ms=3.5, label="values fitted")
    if (held := np.isnan(fitted.psa) & ~np.isnan(record.psa)).any():
        axes.plot(day[held], np.log1p(record.psa[held]), "o", color="C3", mfc="w", ms=4, label="held out")
    if (last := fitted.measured[0][-1]) < day[-1]:
        axes.axvline(last, color="0.3", ls="--", lw=1)
    top = 1.05 * np.log1p(np.clip(np.nanmax([record.psa, forecast.psa, forecast.high]), 2, TICKS[-1]))
    ticks = TICKS[np.log1p(TICKS) <= top]
    axes.set_yticks(np.log1p(ticks), [f"{tick:,}" for tick in ticks])
    axes.set(xlabel="days since the first visit", ylabel="PSA (ng/ml)", ylim=(-0.02 * top, top))
    axes.spines[["top", "right"]].set_visible(False)
    if ranged:
        chances = zip(TYPES, forecast.type_chances, strict=True)
        kind = "Type " + ", ".join(f"({name}) {chance:.0%}" for name, chance in chances) + ". "
    else:
        kind = f"Type ({TYPES[forecast.type_chances.argmax()]}). " if forecast.parameters.size else ""
    figure.text(0.09, 0.94, f"Patient {record.patient[:60]}", weight="bold", size=12, parse_math=False)
    figure.text(0.09, 0.885, kind + NOTICE, color="0.3", size=9)
    figure.legend(loc="lower center", ncols=5, frameon=False, fontsize=9)
    return figure
