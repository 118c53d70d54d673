"""The models that a scenario can name: those of the `tissue.models` entry points, and a script's own."""

from importlib.metadata import entry_points

from tissue.errors import TissueError, require_known
from tissue.scenario.base import Scenario

registered: dict[str, type[Scenario]] = {}
_installed: dict[str, type[Scenario]] = {}  # searching the entry points takes as long as a small run


def names() -> list[str]:
    return sorted({*entry_points(group="tissue.models").names, *registered})


def register(name: str, settings: type[Scenario]) -> None:
    if not (isinstance(settings, type) and issubclass(settings, Scenario)):
        raise TissueError(f"a model is registered by its subclass of Scenario, not by {settings!r}.")
    if name not in registered and name in names():
        raise TissueError(f"a model named '{name}' is installed already. Choose another name.")
    registered[name] = settings


def find(name: str) -> type[Scenario]:
    if name not in registered and name not in _installed:
        require_known(name, names(), "model", "model")
        _installed[name] = entry_points(group="tissue.models")[name].load()
    return registered.get(name) or _installed[name]
