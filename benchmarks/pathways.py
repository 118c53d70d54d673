"""The TNF pathway of vascular_tumor in 10,000 differing cells, against libRoadRunner cell by cell.

Every cell has its own dose, which changes each hour for 12 hours. The error is the worst, over 100 cells,
all hours and all species, as a share of the species' peak in that cell, against libRoadRunner at 1e-11.
For each of our tolerances, libRoadRunner gets the fastest of its settings that is as accurate.
Times are CPU seconds on one thread, without compiling. Needs the `sbml` and `bench` extras.
"""

import itertools
import sys
import time

import libsbml
import numpy as np
import roadrunner

from tissue.equations.network import Network
from tissue.kernels import Array
from tissue.lattice.signaling import Pathway
from tissue.scenario.loading import load

CELLS = int(sys.argv[1]) if len(sys.argv) > 1 else 10_000
HOURS, SAMPLE = 12, 100


def as_sbml(network: Network, texts: list[str]) -> str:
    document = libsbml.SBMLDocument(2, 4)
    model = document.createModel()
    compartment = model.createCompartment()
    compartment.id, compartment.size = "cell", 1.0
    for name, amount in network.species.items():
        species = model.createSpecies()
        species.id, species.compartment, species.initial_amount = name, "cell", amount
        species.has_only_substance_units = True
    for name, value in (dict.fromkeys(network.inputs, 0.0) | network.parameters).items():
        parameter = model.createParameter()
        parameter.id, parameter.value = name, value
    for number, written in enumerate(network.reactions):
        reaction = model.createReaction()
        reaction.id = f"reaction{number}"
        for name, change in written.changes.items():
            part = reaction.createProduct() if change > 0 else reaction.createReactant()
            part.species, part.stoichiometry = name, abs(change)
        reaction.createKineticLaw().setMath(libsbml.parseL3Formula(texts[number].partition(";")[2]))
    return str(libsbml.writeSBMLToString(document))


def ours(pathway: Pathway, doses: Array) -> tuple[Array, float]:
    """The first cells' courses, and the seconds that all took."""
    cells, courses = pathway.solver.initial(doses[:, :1]), []
    begun = time.process_time()
    for hour in range(HOURS):
        cells[:, -1] = doses[:, hour]
        pathway.solver.advance(cells, 3600.0)
        courses.append(cells[:SAMPLE, :-1].copy())
    return np.stack(courses, axis=1), time.process_time() - begun


def theirs(
    runner: roadrunner.RoadRunner, network: Network, doses: Array, setting: tuple
) -> tuple[Array, float]:
    """Through its leanest calls: the model's own setters, and one step of the integrator."""
    model, integrator = runner.model, runner.integrator
    integrator.relative_tolerance, integrator.absolute_tolerance = setting
    start, courses = (
        np.array(list(network.species.values())),
        np.empty((len(doses), HOURS, len(network.species))),
    )
    ligand = np.array([model.getGlobalParameterIds().index(network.inputs[0])], np.int32)
    begun = time.process_time()
    for cell, course in enumerate(doses):
        model.setFloatingSpeciesAmounts(start)
        for hour in range(HOURS):
            model.setGlobalParameterValues(ligand, course[hour : hour + 1])
            runner.oneStep(0.0, 3600.0, True)
            courses[cell, hour] = model.getFloatingSpeciesAmounts()
    return courses[:SAMPLE], time.process_time() - begun


def main() -> None:
    rng = np.random.default_rng(1)
    doses = (
        1.344 * 10 ** rng.uniform(-4, 0, (CELLS, 1)) * rng.lognormal(0, 0.3, (CELLS, HOURS))
    )  # 0.1 pM to 1 nM
    settings = load("vascular_tumor")
    network = settings.network("tnf")
    runner = roadrunner.RoadRunner(as_sbml(network, settings.pathways["tnf"].reactions))
    assert runner.model.getFloatingSpeciesIds() == list(network.species)
    exact, _ = theirs(runner, network, doses[:SAMPLE], (1e-11, 1e-18))

    def error(courses: Array) -> float:
        return float((np.abs(courses - exact) / np.abs(exact).max(axis=1, keepdims=True)).max())

    trials = []
    for setting in itertools.product(10 ** np.arange(-8, -1.9, 0.5), [1e-6, 1e-9, 1e-12, 1e-15]):
        try:
            courses, seconds = theirs(runner, network, doses[:SAMPLE], setting)
            trials.append((seconds, error(courses), setting))
        except RuntimeError:  # too loose to converge
            continue
    for tolerance in (1e-2, 1e-3, 1e-4, 1e-5):
        pathway = Pathway(load("vascular_tumor", {"pathways.tnf.tolerance": tolerance}), "tnf")
        courses, seconds = ours(pathway, doses)
        _, their_error, setting = min(trial for trial in trials if trial[1] <= error(courses))
        _, their_seconds = theirs(runner, network, doses, setting)
        print(
            f"tolerance {tolerance:.0e}: {seconds:.2f} s, error {error(courses):.1e} | libRoadRunner at "
            f"{setting[0]:.0e}, {setting[1]:.0e}: {their_seconds:.2f} s, error {their_error:.1e} | "
            f"{their_seconds / seconds:.1f} times faster",
            flush=True,
        )


if __name__ == "__main__":
    main()
