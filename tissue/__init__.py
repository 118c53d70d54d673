"""Agent-based 3D tissue simulation. Each command has a twin here."""

from tissue.commands import build, check, environment, new, register, resume, run
from tissue.errors import ScenarioError, SolverError, TissueError
from tissue.results.commands import export, load, report, view
from tissue.scenario.catalog import list_scenarios
from tissue.studies.commands import fit, sweep
from tissue.studies.validation import validate

__all__ = [
    "ScenarioError",
    "SolverError",
    "TissueError",
    "build",
    "check",
    "environment",
    "export",
    "fit",
    "list_scenarios",
    "load",
    "new",
    "register",
    "report",
    "resume",
    "run",
    "sweep",
    "validate",
    "view",
]
