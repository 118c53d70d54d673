"""What every scenario with doses has, whatever its dynamics."""

import keyword
from collections.abc import Collection, Iterable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import numpy as np
from pydantic import Field

from tissue.dosing import schema
from tissue.equations.expression import Expression, is_condition, names_in, parse, substitute
from tissue.errors import ScenarioError, blame, require_known
from tissue.scenario.base import MAX_TICKS, Learning, Name, Progress, Scenario
from tissue.scenario.units import Quantity

if TYPE_CHECKING:
    from tissue.dosing.cohort import Cohort
    from tissue.kernels import Array
    from tissue.model import Model
    from tissue.workers import Workers

HOURS = {"s": 1 / 3600, "min": 1 / 60, "h": 1.0, "day": 24.0, "week": 168.0}
MAX_STEPS = 1_000_000
# Results that every run reports, which no metric of the user's may replace.
REPORTED = ("controller", "patient", "cost", "total_dose")


class TreatedScenario(Scenario):
    """Doses, what is observed, the controllers, and the events and metrics that judge them."""

    time_unit: Literal["s", "min", "h", "day", "week"] = "day"
    parameters: Annotated[dict[Name, schema.Number], Field(max_length=500)] = Field(default_factory=dict)
    definitions: Annotated[dict[Name, str], Field(max_length=200)] = Field(default_factory=dict)
    doses: Annotated[dict[Name, schema.Dose], Field(max_length=8)] = Field(default_factory=dict)
    observation: schema.Observation = Field(default_factory=schema.Observation)
    events: Annotated[dict[Name, schema.Event], Field(max_length=20)] = Field(default_factory=dict)
    metrics: Annotated[dict[Name, schema.Metric], Field(max_length=50)] = Field(default_factory=dict)
    controller: schema.Choice

    @property
    def variable_names(self) -> list[str]:
        raise NotImplementedError

    @property
    def patient_count(self) -> int:
        raise NotImplementedError

    def cohort(self, seed: int, patients: "Array") -> "Cohort":
        """The patients with these numbers, untreated at tick 0."""
        raise NotImplementedError

    @property
    def observed(self) -> list[str]:
        return self.observation.variables or self.variable_names

    @property
    def visible(self) -> list[str]:
        """The names that a controller may read."""
        return [*self.observed, *self.parameters, "t"]

    @property
    def names(self) -> list[str]:
        return [*self.variable_names, *self.doses, *self.parameters, "t"]

    @property
    def metric_names(self) -> list[str]:
        return [*self.names, *(f"initial_{name}" for name in self.variable_names)]

    @property
    def step_length(self) -> float:
        """A time step in the unit of the equations."""
        return self.time_step / HOURS[self.time_unit]

    def time_at(self, tick: int) -> float:
        """Rounded, so that `t >= 10` holds after 100 steps of 0.1."""
        return float(f"{tick * self.step_length:.14g}")

    @cached_property
    def visit_ticks(self) -> int:
        return self.steps_in(self.observation.every, "observation.every")

    def steps_in(self, interval: int | Quantity, key: str) -> int:
        if isinstance(interval, int) and interval > MAX_TICKS:
            raise ScenarioError(key, f"is more than the limit of {MAX_TICKS:,} time steps.")
        return interval if isinstance(interval, int) else self.ticks_in(interval, key)

    def dose_row(self, doses: schema.Doses | None) -> "Array":
        """Doses in the declared order. One left out is zero; with no table at all, each is at its most."""
        return np.array(
            [it.max if doses is None else doses.get(name, 0.0) for name, it in self.doses.items()]
        )

    def check_doses(self, doses: schema.Doses | None, key: str) -> None:
        for name, dose in (doses or {}).items():
            require_known(name, self.doses, "dose", f"{key}.{name}")
            if dose > (most := self.doses[name].max) or dose < 0:
                problem = f"{dose:g} is outside its bounds, 0 to {most:g}. Change it, or doses.{name}.max."
                raise ScenarioError(f"{key}.{name}", problem)

    @cached_property
    def _meanings(self) -> dict[str, Expression]:
        meanings = {}
        for name, text in self.definitions.items():
            with blame(f"definitions.{name}"):
                meanings[name] = parse(text, [*self.names, *self.definitions], logic=True)
                if name in names_in(meanings[name]):
                    raise ValueError("a definition cannot refer to itself")
        return meanings

    def expression(self, text: str, key: str = "", allowed: Collection[str] | None = None) -> Expression:
        """`text` with its definitions written out, which may use only `allowed` names."""
        meanings, allowed = self._meanings, self.names if allowed is None else allowed
        with blame(key):
            written = parse(text, [*self.names, *allowed, *meanings], logic=True)
            expression = substitute(written, lambda name: meanings.get(name, name))
            if barred := sorted(names_in(expression) - set(allowed)):
                usable = ", ".join(name for name in allowed if name not in self.parameters)
                raise ValueError(f"'{barred[0]}' cannot be read here. Use parameters and {usable}")
        return expression

    def condition(self, text: str, key: str = "", allowed: Collection[str] | None = None) -> Expression:
        if not is_condition(expression := self.expression(text, key, allowed)):
            raise ScenarioError(key, f"'{text:.80}' is not a condition. Write a comparison, like 'x < 0.01'.")
        return expression

    def bind(self, names: Iterable[str], rows: "Array", time: Any) -> dict[str, Any]:
        """The values for `evaluate`: the parameters as written, the time, and the columns of `rows`."""
        return self.parameters | {"t": time} | dict(zip(names, rows.T, strict=True))

    def _check_names(self) -> None:
        taken = dict.fromkeys(["t", "time_h", f"time_{self.time_unit}", *REPORTED], "a built-in name")
        for prefix in ("initial", "next"):
            taken |= {f"{prefix}_{name}": "a built-in name" for name in self.variable_names}
        groups: list[Iterable[str]] = [self.variable_names, self.doses, self.parameters, self.definitions]
        for group, names in zip(("variables", "doses", "parameters", "definitions"), groups, strict=True):
            for name in names:
                if name in taken or keyword.iskeyword(name):
                    problem = f"'{name}' is {taken.get(name, 'a reserved word')}. Rename it."
                    raise ScenarioError(f"{group}.{name}", problem)
                taken[name] = f"also one of the {group}"

    def check_treatment(self) -> None:
        if self.ticks > MAX_STEPS:
            problem = f"is more than the limit of {MAX_STEPS:,} time steps. Shorten it, or raise time_step."
            raise ScenarioError("duration", problem)
        self._check_names()
        _ = self.visit_ticks
        for name in self.definitions:
            self.expression(name, f"definitions.{name}")
        for name in self.observed:
            require_known(name, self.variable_names, "variable", "observation.variables")
        for option in ("noise", "relative_noise"):
            for name in getattr(self.observation, option):
                require_known(name, self.observed, "observed variable", f"observation.{option}.{name}")
        for number, (name, event) in enumerate(self.events.items()):
            self.condition(event.when, f"events.{name}.when", self.metric_names)
            if event.after:
                require_known(
                    event.after, list(self.events)[:number], "earlier event", f"events.{name}.after"
                )
        automatic = {f"total_dose_{name}" for name in self.doses}
        automatic |= {f"{name}_{end}" for name in self.events for end in ("share", f"time_{self.time_unit}")}
        for name, metric in self.metrics.items():
            if name in REPORTED or name in automatic:
                raise ScenarioError(f"metrics.{name}", "the run reports this already. Rename it.")
            self.expression(metric.of, f"metrics.{name}.of", self.metric_names)
            if metric.until:
                self.ticks_in(metric.until, f"metrics.{name}.until")
        self.check_model()
        for name, options in self.controller.chosen.items():
            if not self.doses and not isinstance(options, schema.Untreated):
                raise ScenarioError("doses", f"'{name}' has no dose to set. Declare one, like [doses.drug].")
            options.check(self, f"controller.{name}")

    def inputs(self) -> dict[str, Path]:
        files = {key: getattr(it, "file", None) for key, it in self.controller.tables.items()}
        return {f"controller.{key}.file": Path(file) for key, file in files.items() if file}

    def check_model(self) -> None:
        """Check the dynamics, before the controllers that rely on them."""

    def as_observed(self, rows: "Array") -> "Array":
        """Observations that come from another model, in the form that this one's controllers need."""
        return rows

    def describe_treatment(self) -> dict[str, str]:
        chosen = {name: options.model_dump()["kind"] for name, options in self.controller.chosen.items()}
        return {
            "Doses": ", ".join(f"{name} (0 to {it.max:g})" for name, it in self.doses.items()) or "none",
            "Observed": f"{', '.join(self.observed)}, every {self.visit_ticks:,} step(s)",
            "Controllers": ", ".join(
                name if name == kind else f"{name} ({kind})" for name, kind in chosen.items()
            ),
            "Events": ", ".join(f"{name} ({event.when})" for name, event in self.events.items()) or "none",
        }


class DosingScenario(TreatedScenario):
    """A well-mixed model: the one-site case."""

    @property
    def record_ticks(self) -> int:
        return super().record_ticks if self.record_every else 1

    def resolve(self) -> None:
        super().resolve()
        self.check_treatment()

    def describe(self) -> dict[str, str]:
        columns = len(self.names) - len(self.parameters) + len(self.events) + len(self.metrics)
        memory = 350e6 + 80 * columns * self.patient_count * len(self.controller.chosen)
        return (
            super().describe()
            | {"Variables": ", ".join(self.variable_names), "Patients": f"{self.patient_count:,}"}
            | self.describe_treatment()
            | {"Memory": f"about {memory / 1e9:.1f} GB, and what a learner's tables take"}
        )

    def learning(self) -> Learning | None:
        from tissue.dosing.holding import dose_learning

        return dose_learning(self)

    def build(self, workers: "Workers", progress: Progress) -> "Model":
        from tissue.dosing.model import DosingModel

        return DosingModel(self, workers, progress)
