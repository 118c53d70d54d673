"""A controller that was designed on a well-mixed model, dosing another model."""

from contextvars import ContextVar
from functools import cached_property
from typing import TYPE_CHECKING, Literal

from tissue.dosing.schema import ControllerOptions
from tissue.dosing.settings import DosingScenario, TreatedScenario
from tissue.errors import ScenarioError, TissueError, require_known
from tissue.scenario.base import Name, Progress, Seed
from tissue.scenario.catalog import bundled
from tissue.scenario.loading import load

if TYPE_CHECKING:
    from tissue.dosing.controllers import Controller

_loading_source = ContextVar("loading_source", default=False)


class Transfer(ControllerOptions):
    """`variables` give what the source observes from what is observed here; `doses` go the other way."""

    kind: Literal["transfer"]
    scenario: str | None = None
    file: str | None = None
    controller: Name | None = None
    seed: Seed | None = None
    variables: dict[Name, str]
    doses: dict[Name, str]

    @cached_property
    def source(self) -> DosingScenario:
        if _loading_source.get():
            raise TissueError("a lattice cannot be the source. Name a well-mixed scenario.")
        token = _loading_source.set(True)
        try:
            source = load(
                self.file or self.scenario or "",
                {"controller.kind": self.controller} if self.controller else {},
            )
        finally:
            _loading_source.reset(token)
        if not isinstance(source, DosingScenario):
            raise TissueError("a lattice cannot be the source. Name a well-mixed scenario.")
        # Apart from the run's seed, so that replicates share a policy.
        source.seed = (source.seed or 0) if self.seed is None else self.seed
        return source

    def check(self, settings: TreatedScenario, key: str) -> None:
        if (self.scenario is None) == (self.file is None):
            raise ScenarioError(key, "name the source by either `scenario`, a bundled name, or `file`.")
        if self.scenario is not None:
            require_known(self.scenario, bundled(), "bundled scenario", f"{key}.scenario")
        try:
            source = self.source
        except TissueError as error:
            raise ScenarioError(f"{key}.{'file' if self.file else 'scenario'}", str(error)) from None
        for name, text in self.variables.items():
            require_known(
                name, source.observed, "variable that the source observes", f"{key}.variables.{name}"
            )
            settings.expression(text, f"{key}.variables.{name}", settings.visible)
        if missing := [name for name in source.observed if name not in self.variables]:
            raise ScenarioError(
                f"{key}.variables", f"the source also observes '{missing[0]}'. Say what it is here."
            )
        for name, text in self.doses.items():
            require_known(name, settings.doses, "dose", f"{key}.doses.{name}")
            source.expression(text, f"{key}.doses.{name}", [*source.doses, *source.parameters])

    def build(self, settings: TreatedScenario, progress: Progress) -> "Controller":
        from tissue.treatment.interpreter import Interpreter

        return Interpreter(self, settings, progress)
