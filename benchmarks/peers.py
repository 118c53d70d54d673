"""Tissue beside the peers that pip installs, on the same work. Name any of the parts, or run all.

python benchmarks/peers.py [cells] [oxygen] [values] [episodes]

Each time is the least of a few wall times, without compiling. Needs the `bench` extra.
"""

import sys
import timeit
from pathlib import Path

import numpy as np

import tissue

RULES = Path(__file__).with_name("rule_workload.toml")


def least(work, repeats=5):
    work()
    return min(timeit.repeat(work, number=1, repeat=repeats))


def show(work, ours, theirs, unit, remark=""):
    print(
        f"{work}: {ours:.3g} against {theirs:.3g} {unit}, {theirs / ours:.1f} times faster. {remark}",
        flush=True,
    )


def cells(hours=24):
    """The rule workload's first day, less the solving of its fields."""
    import mesa
    from mesa.discrete_space import CellAgent, OrthogonalMooreGrid

    class Cell(CellAgent):
        def __init__(self, model, site, division):
            super().__init__(model)
            self.cell, self.division = site, division

        def step(self):
            at, draw = self.cell.coordinate, self.random.random()
            free = [site for site in neighbors[self.cell] if site.is_empty]
            if draw < 0.01 or oxygen[at] < 0.02 or glucose[at] < 0.02:
                self.remove()
            elif free and draw < 0.01 + self.division:
                Cell(self.model, self.random.choice(free), self.division)
            elif free and draw < 0.12:
                self.cell = self.random.choice(free)

    def ours():
        model, steps = tissue.build(RULES, seed=1), 0
        model.seconds.clear()
        for _ in range(hours):
            steps += sum(map(len, model.cells.values()))
            model.step()
        return (sum(model.seconds.values()) - model.seconds["fields"]) / steps

    start, model = tissue.build(RULES, seed=1), mesa.Model(rng=1)
    oxygen, glucose = start.fields["oxygen"], start.fields["glucose"]
    grid = OrthogonalMooreGrid(start.grid.shape, capacity=1, random=model.random)
    neighbors = {site: list(site.connections.values()) for site in grid.all_cells}
    for name, division in (("healthy", 0.01), ("tumor", 0.04)):
        for at in start.grid.indices(start.cells[name]["site"]).tolist():
            Cell(model, grid[tuple(at)], division)
    seconds = steps = 0
    for _ in range(hours):
        steps += len(model.agents)
        seconds += timeit.timeit(lambda: model.agents.do("step"), number=1)
    show(
        "Cells alone, Mesa", min(ours() for _ in range(5)) * 1e9, seconds / steps * 1e9, "ns a cell and hour"
    )


def oxygen():
    for side in (40, 100):
        oxygen_ball(side)


def oxygen_ball(side, goal=1e-4):
    """Each starts from the border's value, at the loosest tolerance that comes within `goal` of the truth."""
    import pde
    from scipy.sparse.linalg import LinearOperator, cg

    from tissue.fields.balance import Medium
    from tissue.fields.solver import FieldSolver
    from tissue.workers import Workers

    diffusion, spacing, workers = 1e5, 20.0, Workers()
    squares = sum(np.ix_(*[(np.arange(side) - (side - 1) / 2) ** 2] * 3))
    uptake = 10.0 * (squares <= (side / 4) ** 2)
    grid = pde.CartesianGrid([[0, side * spacing]] * 3, side)
    laplace = grid.make_operator("laplace", bc={"value": 0}, backend="numba")  # compiles, so is not timed

    def theirs(tolerance):
        def apply(flat):  # to the deficit, 1 - c, which is zero on the border
            deficit = flat.reshape(uptake.shape)
            return (uptake * deficit - diffusion * laplace(deficit)).ravel()

        deficit, _ = cg(LinearOperator((side**3,) * 2, apply, dtype=float), uptake.ravel(), rtol=tolerance)
        return 1 - deficit.reshape(uptake.shape)

    def ours(tolerance):
        solver, values = FieldSolver(uptake.shape, workers), np.zeros((side + 2,) * 3)
        source, sink, c = (it.reshape(values.shape)[1:-1, 1:-1, 1:-1] for it in (*solver.terms[:2], values))
        sink[...], c[...] = uptake, 1.0
        for term in (source, sink):
            for axis in range(3):
                np.moveaxis(term, axis, 0)[:: side - 1] += 2 * diffusion / spacing**2
        solver.solve(values.ravel(), Medium(diffusion / spacing**2, 0.0, 0.0), tolerance)
        return c

    def timed(solve):
        for tolerance in 10 ** -np.arange(1, 6, 0.25):
            if (error := np.abs(solve(tolerance) - truth).max()) <= goal:
                return least(lambda it=tolerance: solve(it)) * 1e3, f"{error:.1e}"

    truth = theirs(1e-10)
    (own, error), (other, their_error) = timed(ours), timed(theirs)
    show(f"Oxygen ball at {side}³, py-pde", own, other, "ms", f"Errors {error} and {their_error}.")


def values():
    """The main run's healthy cells on day 10, each valued afresh, and then as a run values them."""
    from tissue_learning.lookup import Lookup
    from tissue_learning.svr import KERNELS, Ensemble, Hyperparameters, features, fit, make_svr

    model = tissue.build("vascular_tumor", seed=1, set={"duration": "10 day"})
    while model.running:
        model.step()
    decisions, rng = model.decisions["healthy"], np.random.default_rng(1)
    terms, count = decisions.terms(), len(decisions.cells.phenotypes)
    states, actions = np.tanh(rng.normal(0, 1.5, (1000, len(terms)))), np.arange(1000) % count
    rewards = decisions.rewards(np.ascontiguousarray(states.T, np.float32))[actions, np.arange(1000)]
    targets, settings = rewards / np.abs(rewards).max(), Hyperparameters(1.0, 0.01, 0.1)
    peers = [make_svr(it, settings).fit(features(states, actions, count), targets) for it in KERNELS]
    members = tuple(fit(it, settings, states, actions, targets, count) for it in KERNELS)
    ensemble, few = Ensemble(count, members, (1.0,) * 3), terms.T[:: terms.shape[1] // 500]
    rows = features(few.repeat(count, axis=0), np.arange(len(few) * count) % count, count)

    def predict():
        return sum(it.predict(rows) for it in peers).reshape(-1, count)

    theirs = least(predict, 3) / len(few) * 1e6
    for label, work, error in (
        ("each cell afresh", lambda: ensemble.values(terms.T), ensemble.values(few) - predict()),
        ("with a new memory", lambda: Lookup(ensemble)(terms), Lookup(ensemble)(few.T.copy()).T - predict()),
    ):
        remark = f"{sum(len(it.support_) for it in peers)} vectors; difference {np.abs(error).max():.1e}."
        show(
            f"Q-values, {label}, SVR.predict", least(work) / terms.shape[1] * 1e6, theirs, "µs a cell", remark
        )


def episodes():
    """All of chemotherapy's Q-learning, against `solve_ivp` alone on a sample of the same days."""
    from scipy.integrate import solve_ivp

    from tissue.scenario.loading import load
    from tissue_models.ode.q_table import QTable
    from tissue_models.ode.task import Task

    settings = load("chemotherapy", {"seed": 1})
    a1, a2, a3, b1, b2, c1, c2, c3, c4, d1, d2, r1, r2, s, rho, alpha = settings.parameters.values()

    def rates(_, state, dose):
        normal, tumor, immune, drug = state.tolist()
        kill = -np.expm1(-drug)
        return (
            normal * (r2 * (1 - b2 * normal) - c4 * tumor - a3 * kill),
            tumor * (r1 * (1 - b1 * tumor) - c2 * immune - c3 * normal - a2 * kill),
            s + immune * (rho * tumor / (alpha + tumor) - c1 * tumor - d1 - a1 * kill),
            dose - d2 * drug,
        )

    def train():
        QTable(settings.controller.chosen["q_learning"], settings, lambda *_: None)

    def noted(task, states, doses, time):
        outcome = step(task, states, doses, time)
        days.append(np.hstack([states, doses, outcome.states]))
        return outcome

    days, step, Task.step = [], Task.step, noted
    train()
    Task.step, days = step, np.vstack(days)
    sample = np.random.default_rng(1).choice(days, 500)

    def theirs(rtol):
        runs = (solve_ivp(rates, (0, 1), it[:4], args=(it[4],), rtol=rtol, atol=rtol / 1e3) for it in sample)
        return np.array([it.y[:, -1] for it in runs])

    truth = theirs(1e-11)
    error = np.abs(sample[:, 5:] - truth).max()
    rtol = next(it for it in 10 ** -np.arange(1, 9, 0.5) if np.abs(theirs(it) - truth).max() <= error)
    ours, other = least(train, 3) / len(days), least(lambda: theirs(rtol), 3) / len(sample)
    show(
        "Episodes, solve_ivp", ours * 1e6, other * 1e6, "µs a day", f"Error {error:.1e}, at rtol {rtol:.0e}."
    )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (cells, oxygen, values, episodes)}
    for name in sys.argv[1:] or parts:
        parts[name]()
