"""Controllers that are trained once, on the scenario that `trained_at` describes, for many runs."""

import copy
import json
import re
from typing import TYPE_CHECKING, Any

from tissue.dosing.schema import Common
from tissue.equations.expression import names_in
from tissue.scenario.base import Learning, Progress
from tissue.scenario.loading import training_table, under, validate

if TYPE_CHECKING:
    from tissue.dosing.controllers import Controller

KEPT = 20
# What describes the patients. Any other key may change what a controller is, or what it is rewarded for.
_PATIENTS = ("seed", "parameters", "variables", "patients.spread", "game.selection", "game.payoff")
_trained: dict[tuple[str, str], tuple[Any, "Controller"]] = {}


class DoseLearning(Learning):
    def __init__(self, settings: Any) -> None:
        texts = [getattr(getattr(settings, "cost", None), "rate", "")]
        texts += [getattr(it, "reward", None) or "" for it in settings.controller.chosen.values()]
        words = set(re.findall(r"\w+", " ".join(map(str, texts)))) & {
            *settings.parameters,
            *settings.definitions,
        }
        self._rewarding = {f"parameters.{name}" for it in words for name in names_in(settings.expression(it))}
        tables = (settings.controller.model_extra or {}).items()
        self._apart = [
            *_PATIENTS,
            "metrics",
            *(f"controller.{name}" for name, it in tables if isinstance(it, Common)),
        ]

    def shaped_by(self, key: str) -> bool:
        return key in self._rewarding or not under(key, self._apart)


def dose_learning(settings: Any) -> Learning | None:
    fixed = all(isinstance(it, Common) for it in settings.controller.chosen.values())
    return None if fixed else DoseLearning(settings)


def trained_once(settings: Any, name: str, progress: Progress) -> "Controller":
    """A fresh copy of the controller as `trained_at` has it, which this process builds only once."""
    table = training_table(settings)
    if (key := (name, json.dumps(table))) not in _trained:
        if len(_trained) >= KEPT:
            del _trained[next(iter(_trained))]
        nominal: Any = validate(table)
        _trained[key] = nominal, nominal.controller.chosen[name].build(nominal, progress)
    nominal, controller = _trained[key]
    return copy.deepcopy(controller, {id(it): it for it in (nominal, *vars(nominal).values())})


def build_controller(settings: Any, name: str, progress: Progress) -> "Controller":
    """One that learns nothing follows the run's own values."""
    options = settings.controller.chosen[name]
    if settings.trained_at and not isinstance(options, Common):
        controller = trained_once(settings, name, progress)
        if controller.learned():
            return controller
    return options.build(settings, progress)
