"""The report's sections on a well-mixed run: the figures that its model drew."""

from tissue.dosing.figures import courses
from tissue.dosing.settings import DosingScenario
from tissue.reports import charts
from tissue.reports.charts import MAX_CHARTS, Chart, Section
from tissue.results.run import Run
from tissue.views.colors import LINES


def mixed_sections(run: Run) -> list[Section]:
    paths = [*sorted(run.folder.glob("[!.]*.png")), *sorted(run.folder.glob("figures/[!.]*.svg"))]
    drawn = {it.stem: Chart(it.stem, it.read_bytes(), wide=True, kind=it.suffix[1:]) for it in paths}
    if (own := drawn.pop("dosing", None)) and own.kind == "svg":
        course = [own]
    elif isinstance(run.settings, DosingScenario):
        figure = courses(run.settings, run.series, run.info.get("controllers", {}))
        course = [Chart("dosing", charts.svg(figure), wide=True)]
    else:
        course, series = [], run.series
        for name in series.columns[1 : MAX_CHARTS + 1]:
            panel = charts.axes(name, "time (h)", "")
            panel.plot(series["time_h"], series[name], color=LINES[0])
            course.append(charts.chart(name, panel))
    return [Section("Course and doses", "", course), Section("Analysis", "", list(drawn.values())[::-1])]
