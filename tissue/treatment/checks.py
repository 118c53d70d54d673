"""The checks on a lattice's treatment, which also convert its quantities."""

from tissue.dosing.schema import Dose, Untreated
from tissue.errors import ScenarioError, require_known
from tissue.lattice.formulas import share
from tissue.lattice.schema import resolve_by_type
from tissue.lattice.settings import LatticeScenario
from tissue.scenario.units import Quantity, above_zero, resolve
from tissue.treatment.schema import Drug, Effect, Radiotherapy

_KINETICS = ("half_life", "saturation", "absorption", "peripheral")


def resolve_treatment(settings: LatticeScenario) -> None:
    """Drugs and radiotherapy. This comes before the cell types, whose formulas they enter."""
    for name, drug in settings.drugs.items():
        if name not in settings.fields:
            problem = (
                f"a drug spreads as the field of its name. Add [fields.{name}], with its unit and diffusion."
            )
            raise ScenarioError(f"drugs.{name}", problem)
        settings.doses.setdefault(name, Dose())
        _resolve_drug(settings, name, drug)
    if settings.radiotherapy:
        _resolve_radiotherapy(settings, settings.radiotherapy)
    given = [*settings.drugs, *([settings.radiotherapy.dose] if settings.radiotherapy else [])]
    for name in settings.doses:
        require_known(name, given, "drug or radiotherapy", f"doses.{name}")


def check_treatment(settings: LatticeScenario) -> None:
    """Controllers, events and metrics, which read the columns of the series."""
    if settings.treated:
        settings.check_treatment()
        settings.expression(settings.cost.rate, "cost.rate", settings.metric_names)
    elif not all(isinstance(it, Untreated) for it in settings.controller.chosen.values()):
        raise ScenarioError("controller.kind", "there is no dose to set. Add [drugs.NAME] or [radiotherapy].")


def _resolve_drug(settings: LatticeScenario, name: str, drug: Drug) -> None:
    field, key = settings.fields[name], f"drugs.{name}"
    if (drug.infusion is None) == (drug.concentration is None):
        problem = (
            "give either `infusion`, for a drug in the blood, or `concentration`, for one in the medium."
        )
        raise ScenarioError(key, problem)
    if drug.infusion is not None:
        drug.infusion = above_zero(drug.infusion, f"{field.unit}/h", f"{key}.infusion")
        if not field.vessel:
            problem = 'missing, so the drug cannot leave the blood. Add vessel = { permeability = "1 um/s" }.'
            raise ScenarioError(f"fields.{name}.vessel", problem)
        if not drug.half_life:
            raise ScenarioError(f"{key}.half_life", 'missing. Give its half-life in the blood, like "6 h".')
        if drug.saturation is not None:
            drug.saturation = above_zero(drug.saturation, field.unit, f"{key}.saturation")
    elif drug.concentration is not None:
        drug.concentration = above_zero(drug.concentration, field.unit, f"{key}.concentration")
        if field.medium is None:
            field.medium = Quantity(0, f"0 {field.unit}")
        for option in _KINETICS:
            if getattr(drug, option) is not None:
                problem = f"this is for a drug in the blood. In the medium, use fields.{name}.decay."
                raise ScenarioError(f"{key}.{option}", problem)
    for other, given in drug.binds.items():
        require_known(other, settings.fields.keys() - {name}, "other field", f"{key}.binds.{other}")
        drug.binds[other] = resolve(given, f"1/({field.unit or 1})/s", f"{key}.binds.{other}")
    for label, effect in drug.effects.items():
        _resolve_effect(settings, effect, field.unit, f"{key}.effects.{label}")


def _require_types(settings: LatticeScenario, names: list[str], key: str) -> None:
    for name in names:
        require_known(name, settings.tissue_types, "cell type", f"{key}.types")


def _resolve_effect(settings: LatticeScenario, effect: Effect, unit: str, key: str) -> None:
    _require_types(settings, effect.types, key)
    effect.ec50 = resolve_by_type(effect.ec50, effect.types, above_zero, unit, f"{key}.ec50")
    share(settings, effect.share, f"{key}.share")
    phenotypes = {label: None for name in effect.types for label in settings.types[name].phenotypes}
    for label in effect.phenotypes:
        require_known(label, phenotypes, "phenotype", f"{key}.phenotypes")
    if (effect.rate is None) == (effect.action == "kill"):
        missing = 'missing. Give the greatest death rate, like "0.1 /h".'
        raise ScenarioError(
            f"{key}.rate", missing if effect.rate is None else "only a kill has a rate. Use `share`."
        )
    if effect.action == "kill_dividing" and effect.phenotypes:
        raise ScenarioError(f"{key}.phenotypes", "this acts on every cell that divides. Remove it.")


def _resolve_radiotherapy(settings: LatticeScenario, radiotherapy: Radiotherapy) -> None:
    _require_types(settings, radiotherapy.types, "radiotherapy")
    if radiotherapy.dose not in settings.doses:
        problem = f"missing. Give the largest fraction in Gy, like [doses.{radiotherapy.dose}] max = 2."
        raise ScenarioError(f"doses.{radiotherapy.dose}", problem)
    if radiotherapy.dose in settings.drugs:
        raise ScenarioError("radiotherapy.dose", "this is a drug's name. Choose another.")
    settings.ticks_in(radiotherapy.every, "radiotherapy.every")
    for option, unit in (("alpha", "/Gy"), ("beta", "/Gy^2")):
        given = resolve_by_type(
            getattr(radiotherapy, option), radiotherapy.types, resolve, unit, f"radiotherapy.{option}"
        )
        setattr(radiotherapy, option, given)
    if sensitizer := radiotherapy.sensitizer:
        require_known(sensitizer.field, settings.fields, "field", "radiotherapy.sensitizer.field")
        unit = settings.fields[sensitizer.field].unit
        sensitizer.half_effect = above_zero(
            sensitizer.half_effect, unit, "radiotherapy.sensitizer.half_effect"
        )
