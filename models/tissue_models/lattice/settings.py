"""The `policy` keys, which add learning to a lattice scenario."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import Field

from tissue.errors import ScenarioError
from tissue.lattice.schema import Shape
from tissue.lattice.settings import LatticeScenario
from tissue.scenario.base import Learning, Name, Progress, Section, Seed, Share

if TYPE_CHECKING:
    from tissue.dosing.controllers import Controller
    from tissue.lattice.model import LatticeModel
    from tissue.results.run import Run
    from tissue.workers import Workers

Kernel = Literal["rbf", "poly", "sigmoid"]


class Training(Section):
    seed: Seed = 0
    steps: Annotated[int, Field(ge=1, le=1_000_000)] = 504
    episodes: Annotated[int, Field(ge=1, le=10_000)] = 1
    max_shape: Shape = Field(default_factory=lambda: [40, 40, 40])
    refit_every: Annotated[int, Field(ge=1)] = 48
    discount: Annotated[float, Field(ge=0, le=0.99)] = 0.2
    learning_rate: Annotated[float, Field(ge=0.01, le=1)] = 1.0
    exploration: Literal["uniform", "softmax"] = "uniform"
    explorers: Share = 0.02
    outcome_explorers: Share = 0.3
    temperature: Annotated[float, Field(ge=1e-6)] = 1.0
    memory: Literal["balanced", "newest"] = "balanced"
    samples: Annotated[int, Field(ge=10, le=20_000)] = 600
    probes: Annotated[int, Field(ge=0, le=20_000)] = 600
    min_reward: float | None = None
    scoring: Literal["decisions", "signs"] = "decisions"
    kernels: Annotated[list[Kernel], Field(min_length=1)] = Field(default=["rbf", "poly", "sigmoid"])
    population: Annotated[int, Field(ge=4, le=1000)] = 8
    generations: Annotated[int, Field(ge=1, le=1000)] = 3


class Policy(Section):
    kind: Literal["learned", "rules", "random"] = "learned"
    file: str | None = None
    training: Training = Field(default_factory=Training)


class Curve(Section):
    """A reference for one column of the series: a formula of `time_h`, `time_d` and its own parameters."""

    of: str
    formula: str
    parameters: Annotated[dict[Name, float], Field(max_length=20)] = Field(default_factory=dict)


class LearnedTissue(LatticeScenario):
    policy: Policy = Field(default_factory=Policy)
    curves: Annotated[dict[Name, Curve], Field(max_length=12)] = Field(default_factory=dict)

    @property
    def learners(self) -> list[str]:
        """The types that have something to learn from."""
        return [name for name in self.types if self.rules_of(name)]

    def resolve(self) -> None:
        super().resolve()
        if self.policy.file is not None:
            from tissue_models.lattice.policy_file import read_policy

            if self.policy.kind != "learned":
                problem = f'policy.kind is "{self.policy.kind}", which uses no file. Remove one of them.'
                raise ScenarioError("policy.file", problem)
            read_policy(Path(self.policy.file), self)

    def inputs(self) -> dict[str, Path]:
        return super().inputs() | ({"policy.file": Path(self.policy.file)} if self.policy.file else {})

    def describe(self) -> dict[str, str]:
        from tissue_models.lattice.reuse import cached_policy

        if not self.learners:
            return super().describe()
        if self.policy.kind != "learned":
            policy = (
                "the best immediate reward"
                if self.policy.kind == "rules"
                else "any open phenotype, by chance"
            )
        elif self.policy.file:
            policy = f"learned, from {self.policy.file}"
        else:
            policy = "learned; " + (
                "an earlier training is reused" if cached_policy(self).exists() else "it trains first"
            )
        return super().describe() | {"Policy": policy}

    def learning(self) -> Learning | None:
        from tissue_models.lattice.reuse import CellLearning

        trains = self.learners and self.policy.kind == "learned" and not self.policy.file
        return CellLearning(self) if trains else None

    def report_sections(self, run: "Run") -> list[Any]:
        from tissue_models.lattice.report import learning_sections

        return learning_sections(self, run)

    def compare_learners(
        self, seeds: range, out: Path, workers: "Workers", progress: Progress
    ) -> dict[str, str]:
        from tissue_models.lattice.validation import compare_learners

        return compare_learners(self, seeds, out, workers, progress)

    def model_with(
        self, controllers: dict[str, "Controller"], workers: "Workers", progress: Progress
    ) -> "LatticeModel":
        from tissue_models.lattice.model import LearnedModel

        return LearnedModel(self, workers, progress, controllers)
