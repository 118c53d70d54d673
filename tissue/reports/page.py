"""From a run folder to the sections of its report, and from those to the page."""

from collections.abc import Iterator
from html import escape
from importlib.resources import files
from typing import Any

from tissue.reports.charts import Chart, Section, Table, styled
from tissue.reports.markup import data_url, document, table
from tissue.results.run import Run, figure

_UNITS = {"mm_per_mm3": "mm/mm³", "nL_per_min": "nL/min", "um": "µm"} | {
    name: name for name in ("s", "min", "h", "day", "week", "month", "year")
}
_SCRIPT = """for (const link of document.querySelectorAll("a[download]"))
  link.href = link.closest("figure").firstChild.src;"""


def course_sections(run: Run) -> list[Section]:
    """What the metrics and the series show."""
    found: list[Section] = []
    with styled():
        if len(compared := run.info.get("controllers", {})) > 1:
            keys = list({key: None for row in compared.values() for key in row})
            rows = [[_name(key), *(figure(row.get(key, "–")) for row in compared.values())] for key in keys]
            found.append(Section("Controllers", "", [Table(["", *compared], rows)]))
        series = run.folder / "series.csv"
        if run.info["status"] == "complete" or (series.exists() and series.stat().st_size):
            if "lattice" in run.scenario:
                from tissue.reports.courses import over_time

                found += over_time(run)
            else:
                from tissue.reports.mixed import mixed_sections

                found += mixed_sections(run)
    return found


def model_sections(run: Run) -> list[Section]:
    with styled():
        return run.settings.report_sections(run)


def _name(key: str) -> str:
    unit = next((it for it in _UNITS if key.endswith(f"_{it}") and not key.endswith(f"_per_{it}")), "")
    return (f"{key[: -len(unit) - 1]} ({_UNITS[unit]})" if unit else key).replace("_", " ")


def _short(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if 1000 <= abs(value) < 1e8 else f"{value:.4g}"
    return figure(value)


def _flat(values: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in values.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{key}.")
        elif value != []:
            items = value if isinstance(value, list) else [value]
            texts = [str(it).lower() if isinstance(it, bool) else str(it) for it in items]
            yield prefix + key, ("\n" if sum(map(len, texts)) > 80 else ", ").join(texts)


def _item(item: Chart | Table) -> str:
    if isinstance(item, Table):
        return table(item.header, item.rows, "numbers")
    source = data_url(item.image, "image/svg+xml" if item.kind == "svg" else "image/png")
    name, kind = escape(item.name), escape(item.kind)
    return (
        f'<figure class="{"wide" * item.wide}"><img src="{source}" alt="{name.replace("_", " ")}">'
        f"<figcaption><span>{escape(item.caption)}</span>"
        f'<a download="{name}.{kind}">Save {kind.upper()}</a></figcaption></figure>'
    )


def _settings(run: Run) -> str:
    general = {key: value for key, value in run.scenario.items() if not isinstance(value, dict)}
    groups = {key: value for key, value in run.scenario.items() if isinstance(value, dict) and value}
    made = {key: value for key, value in run.info.items() if key not in ("metrics", "controllers")}
    for key in ("seconds", "process_seconds", "train_seconds"):
        made[key] = {stage: round(seconds, 2) for stage, seconds in made.get(key, {}).items() if seconds}
    folded = [(key, _flat(values, f"{key}.")) for key, values in groups.items()] + [("run.json", _flat(made))]
    return table([], _flat(general)) + "".join(
        f"<details><summary>{escape(title)}</summary>{table([], rows)}</details>" for title, rows in folded
    )


def page(run: Run, found: list[Section], notice: str) -> str:
    """The `notice` stands where the picture would."""
    name, info, picture = run.folder.resolve().name, run.info, run.folder / "tissue.png"
    facts = [str(run.scenario["duration"]), f"seed {info.get('seed')}", str(info["status"])]
    if lattice := run.scenario.get("lattice"):
        facts.insert(
            1, f"{' × '.join(map(str, lattice['shape']))} sites of {lattice['spacing'].replace('um', 'µm')}"
        )
    compared = list(info.get("controllers", ()))
    metrics = info.get("metrics", {}) if len(compared) < 2 or picture.exists() else {}
    tiles = "".join(
        f"<div><b>{escape(_short(it))}</b>{escape(_name(key))}</div>" for key, it in metrics.items()
    )
    top = "".join(f'<p class="notice">{escape(str(it))}</p>' for it in (info.get("notice"), notice) if it)
    if picture.exists():
        caption = f"Under the controller {compared[0]}." if len(compared) > 1 else ""
        top += _item(Chart("tissue", picture.read_bytes(), caption, wide=True, kind="png"))
    parts = (
        {"Summary": f'<div class="summary">{top}<div class="tiles">{tiles}</div></div>'}
        if top or tiles
        else {}
    )
    for section in found:
        text = f"<p>{escape(section.text)}</p>" if section.text else ""
        items = f'{text}<div class="grid">{"".join(map(_item, section.items))}</div>'
        parts[section.title] = parts.get(section.title, "") + items
    parts["Settings"] = _settings(run)
    links = "".join(f'<a href="#part-{n}">{escape(title)}</a>' for n, title in enumerate(parts))
    body = (
        f"<header><h1>{escape(name)}</h1><p>{escape(run.scenario.get('description', ''))}</p>"
        f"<small>{escape(' · '.join(facts))}</small></header>\n<nav>{links}</nav>\n<main>"
        + "\n".join(
            f'<section id="part-{n}"><h2>{escape(title)}</h2>{content}</section>'
            for n, (title, content) in enumerate(parts.items())
        )
        + "</main>"
    )
    return document(name, files("tissue.reports").joinpath("page.css").read_text("utf-8"), body, _SCRIPT)
