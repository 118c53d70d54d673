"""A run of the game: its trials, and what can be worked out without them."""

from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from tissue.dosing.controllers import Controller, Steady
from tissue.dosing.model import DosingModel, write_table
from tissue.kernels import Array
from tissue_learning.chains import accumulate
from tissue_models.moran import paths
from tissue_models.moran.controllers import Lottery, Policy
from tissue_models.moran.settings import TYPES, ResistanceGame


class GameModel(DosingModel):
    settings: ResistanceGame

    @cached_property
    def tables(self) -> dict[str, Array]:
        """The doses in each state, for the controllers that have such a table."""
        shape = (len(self.settings.chain.counts), 2)
        return {
            name: controller.table
            if isinstance(controller, Policy)
            else np.broadcast_to(controller.doses, shape)
            for name, (controller, _) in self.arms.items()
            if isinstance(controller, Policy | Steady)
        }

    def _is_chain(self, controller: Controller) -> bool:
        """Whether the counts alone are a Markov chain under this controller."""
        settings, observation = self.settings, self.settings.observation
        if settings.game.dynamics != "moran" or any(
            event.then != "record" for event in settings.events.values()
        ):
            return False
        noisy = any([*observation.noise.values(), *observation.relative_noise.values()])
        informed = settings.visit_ticks == 1 and not noisy
        return isinstance(controller, Steady | Lottery) or (isinstance(controller, Policy) and informed)

    @cached_property
    def solutions(self) -> dict[str, Array]:
        """From each state: the chance of success, and the expected steps and dose until the trial stops."""
        game, solutions = self.settings.chain, {}
        for name, (controller, _) in self.arms.items():
            if self._is_chain(controller):
                if isinstance(controller, Lottery):
                    chances, dose = game.chances_by_action().mean(axis=0), game.actions.sum(axis=1).mean()
                else:
                    chances, dose = game.chances(self.tables[name]), self.tables[name].sum(axis=1)
                going = ~game.stopped
                gains = np.column_stack([game.target, going, going * dose * self.settings.step_length])
                solutions[name] = accumulate(game.successors, chances, game.stopped, gains)
        return solutions

    @cached_property
    def paths(self) -> dict[str, list[paths.Path]]:
        game = self.settings.chain
        starts = game.number(np.array(self.settings.paths.starts).reshape(-1, 3))
        return {
            name: [paths.follow(game, table, int(start)) for start in starts]
            for name, table in self.tables.items()
        }

    def comparison(self) -> dict[str, dict[str, Any]]:
        game, start, compared = self.settings.chain, self.settings.patients.start, super().comparison()
        starts = game.number(np.array([start])) if start else game.starts
        for name, solution in self.solutions.items():
            success, steps, dose = map(float, solution[starts].mean(axis=0))
            compared[name] |= {
                "success_probability": success,
                "exact": True,
                "expected_steps": steps,
                "expected_dose": dose,
            }
        return compared

    def close_outputs(self) -> None:
        import pandas as pd

        super().close_outputs()
        game, drugs, radius = self.settings.chain, list(self.settings.doses), self.settings.paths.perturbation
        files: dict[str, list[Any]] = {
            "policies": [],
            "convergence": [],
            "paths": [],
            "path_steps": [],
            "replays": [],
        }

        def add(file: str, name: str, **columns: Any) -> None:
            files[file].append(pd.DataFrame({"controller": name} | columns))

        def named(names: list[str], rows: Array) -> dict[str, Array]:
            return dict(zip(names, rows.T, strict=True))

        for name, table in self.tables.items():
            chance = {"success_probability": self.solutions[name][:, 0]} if name in self.solutions else {}
            add("policies", name, **named(TYPES, game.counts) | named(drugs, table) | chance)
            if (curve := getattr(self.arms[name].controller, "convergence", None)) is not None:
                add("convergence", name, sweep=curve[:, 0].astype(int), change=curve[:, 1])
            for path in self.paths[name]:
                counts, steps = game.counts[path.states], len(path.doses)
                start, dose = " ".join(map(str, counts[0])), path.doses.sum() * self.settings.step_length
                add("paths", name, start=[start], reached=path.reached, steps=steps, total_dose=dose)
                doses = named(drugs, np.vstack([path.doses, [0, 0]]))
                add(
                    "path_steps",
                    name,
                    **{"start": start, "step": range(steps + 1)} | named(TYPES, counts) | doses,
                )
                if radius and path.reached:
                    shares = paths.replay(game, table, path, radius)
                    add("replays", name, start=start, distance=range(1, radius + 1), reached_share=shares)
        for file, parts in files.items():
            if parts:
                write_table(pd.concat(parts), self._folder / f"{file}.csv")

    def draw_figures(self, folder: Path) -> None:
        from tissue_models.moran import figures

        super().draw_figures(folder)
        figures.draw_simplices(self, folder)
        figures.draw_analysis(self, folder)
