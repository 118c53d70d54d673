"""Agent-based 3D tissue simulation. Each command has a twin here."""

from tissue.commands import build, check, environment, new, run
from tissue.errors import ScenarioError, SolverError, TissueError
from tissue.studies.commands import fit, resume, sweep, validate
from tissue.scenario.catalog import list_scenarios

__all__ = [
    "ScenarioError",
    "SolverError",
    "TissueError",
    "build",
    "check",
    "environment",
    "list_scenarios",
    "new",
    "run",
    "fit",
    "resume",
    "sweep",
    "validate",
]
