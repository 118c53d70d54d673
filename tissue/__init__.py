"""Agent-based 3D tissue simulation. Each command has a twin here."""

from tissue.commands import build, check, environment, new, run
from tissue.errors import ScenarioError, SolverError, TissueError
from tissue.scenario.catalog import list_scenarios
from tissue.studies.commands import fit

__all__ = [
    "ScenarioError",
    "SolverError",
    "TissueError",
    "build",
    "check",
    "environment",
    "fit",
    "list_scenarios",
    "new",
    "run",
]
