"""What the doses do to one tissue.

A drug at the concentration c has the effect E = cⁿ / (EC50ⁿ + cⁿ). A cell survives a fraction of D Gy with
the chance exp(-α m D - β (m D)²), where m = (R p + K) / (R p + R K) at the sensitizer's concentration p.
"""

import numpy as np

from tissue.draws import stream, uniforms
from tissue.equations.expression import evaluate
from tissue.kernels import Array
from tissue.lattice import life
from tissue.lattice.cells import Census, Population
from tissue.lattice.encounters import Births
from tissue.lattice.fields import Fields
from tissue.lattice.formulas import response, share
from tissue.lattice.grid import EMPTY, NECROTIC
from tissue.lattice.schema import for_type
from tissue.lattice.settings import LatticeScenario
from tissue.treatment.kinetics import Kinetics
from tissue.treatment.schema import Effect, Radiotherapy


def _strength(effect: Effect, cell_type: str, concentrations: Array) -> Array:
    with np.errstate(over="ignore"):
        curve = response("c", for_type(effect.ec50, cell_type), effect.hill)
        return np.asarray(evaluate(curve, {"c": concentrations}))


class Course:
    """Methods take `doses` by name, as they stand for the present step."""

    saved = ("_kinetics", "_grays", "_next_fraction")

    def __init__(self, settings: LatticeScenario, census: Census, fields: Fields) -> None:
        self._settings, self._census, self._fields = settings, census, fields
        self._kinetics = {
            name: Kinetics(drug, settings.doses[name].max)
            for name, drug in settings.drugs.items()
            if drug.infusion
        }
        self._grays, self._next_fraction = 0.0, 0

    def observe(self) -> list[float]:
        plasma = [float(f"{each.plasma:.7g}") for each in self._kinetics.values()]
        return plasma + ([round(self._grays, 9)] if self._settings.radiotherapy else [])

    def deliver(self, doses: dict[str, float]) -> None:
        """Set what the fields' next step sees. A new dose in the medium comes with a change of medium."""
        settings, fields, medium = self._settings, self._fields, self._fields.medium
        fields.extra_sinks.clear()
        for name, drug in settings.drugs.items():
            field = settings.fields[name]
            if name in self._kinetics and field.vessel:
                given = self._kinetics[name].advance(doses[name], settings.time_step)
                fields.blood[name] = (field.vessel.concentration or 0.0) + given
            elif (fresh := (field.medium or 0.0) + doses[name] * (drug.concentration or 0.0)) != medium.fresh[
                name
            ]:
                medium.fresh[name] = fresh
                medium.change()
            for other, rate in drug.binds.items():
                sink = rate * fields.values[fields.index[name]]
                fields.extra_sinks[other] = fields.extra_sinks.get(other, 0.0) + sink

    def strike(self, doses: dict[str, float], tick: int, births: Births, key: int) -> None:
        """Kill cells. `births` are those of this tick."""
        settings, census = self._settings, self._census
        for name, drug in settings.drugs.items():
            if not (values := self._fields.values[self._fields.index[name]]).any():
                continue
            for label, effect in drug.effects.items():
                for cells in map(census.__getitem__, effect.types if effect.action != "arrest" else ()):
                    own_key = stream(key, 0, f"{name} {label}")
                    if effect.action == "kill":
                        dying = [(cells, self._poisoned(cells, effect, values, own_key))]
                    else:
                        dying = self._failed_divisions(cells, effect, values, births, own_key)
                    for victims, rows in dying:
                        life.end(census, victims, rows, "killed", NECROTIC if effect.remains else EMPTY)
        radiotherapy = settings.radiotherapy
        if radiotherapy and doses[radiotherapy.dose] > 0 and tick >= self._next_fraction:
            self._next_fraction = tick + settings.ticks_in(radiotherapy.every, "")
            self._irradiate(radiotherapy, doses[radiotherapy.dose], stream(key, 0, "radiotherapy"))

    def _poisoned(self, cells: Population, effect: Effect, drug: Array, key: int) -> Array:
        hazard = share(self._settings, effect.share, "") * (effect.rate or 0.0) * self._settings.time_step
        exposed = np.array([not effect.phenotypes or it in effect.phenotypes for it in cells.phenotypes])
        draws = uniforms(key, cells["id"], 0)
        # Only a cell that the full effect would kill needs its own worked out.
        rows = np.flatnonzero((draws < -np.expm1(-hazard)) & exposed[cells["phenotype"]])
        strength = _strength(effect, cells.name, drug[cells["site"][rows]])
        return np.asarray(rows[draws[rows] < -np.expm1(-hazard * strength)])

    def _failed_divisions(
        self, cells: Population, effect: Effect, drug: Array, births: Births, key: int
    ) -> list[tuple[Population, Array]]:
        """The rows of mothers among `cells`, and of their daughters, whatever type those have taken."""
        most = share(self._settings, effect.share, "")

        def failed(daughters: Population, rows: Array) -> Array:
            strength = _strength(effect, cells.name, drug[daughters["site"][rows]])
            return np.asarray(rows[uniforms(key, daughters["id"][rows], 0) < most * strength])

        alike, dying = (cells["id"] >= births.first) & (cells["parent_id"] != life.NO_PARENT), []
        for source, ids, into in births.mutants:
            if into is cells:
                alike[cells.rows_of(ids)] = False
            elif source is cells:
                dying.append((into, failed(into, into.rows_of(ids))))
        own = failed(cells, np.flatnonzero(alike))
        mothers = np.concatenate([it["parent_id"][rows] for it, rows in [*dying, (cells, own)]])
        return [*dying, (cells, np.union1d(own, cells.rows_of(mothers)))]

    def _irradiate(self, radiotherapy: Radiotherapy, grays: float, key: int) -> None:
        self._grays += grays
        for cells in map(self._census.__getitem__, radiotherapy.types):
            dose = grays
            if sensitizer := radiotherapy.sensitizer:
                level = self._fields.values[self._fields.index[sensitizer.field], cells["site"]]
                half = sensitizer.half_effect
                dose = grays * (level + half / sensitizer.ratio) / (level + half)
            alpha, beta = (for_type(each, cells.name) for each in (radiotherapy.alpha, radiotherapy.beta))
            rows = np.flatnonzero(uniforms(key, cells["id"], 0) >= np.exp(-alpha * dose - beta * dose**2))
            life.end(self._census, cells, rows, "killed", NECROTIC if radiotherapy.remains else EMPTY)
