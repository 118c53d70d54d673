"""The errors that a user can act on. The command line prints them without a traceback."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class TissueError(Exception):
    """A mistake in what the user asked for."""


class ScenarioError(TissueError):
    """A wrong value under one dotted key. The loader fills in the file that set it."""

    def __init__(self, key: str, problem: str, source: str = "") -> None:
        super().__init__(key, problem, source)
        self.key, self.problem, self.source = key, problem, source

    def __str__(self) -> str:
        return ": ".join(part for part in (self.source, self.key, self.problem) if part)


class SolverError(TissueError):
    """Equations that have no solution, or that could not be solved to their tolerance."""


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or else all of them."""
    by_folded = {option.casefold(): option for option in known}
    if nearest := get_close_matches(name.casefold(), by_folded, n=1):
        return f"Did you mean '{by_folded[nearest[0]]}'?"
    return f"Choose from: {', '.join(by_folded.values())}." if by_folded else "None is declared."


def require_known(name: str, known: Iterable[str], noun: str, key: str) -> None:
    """Refuse a reference, under `key`, to something that the scenario does not declare."""
    known = list(known)
    if name not in known:
        raise ScenarioError(key, f"unknown {noun} '{name}'. {suggest(name, known)}")


@contextmanager
def blame(key: str) -> Iterator[None]:
    """Report a `ValueError` in the block as a fault of the scenario's `key`."""
    try:
        yield
    except ValueError as error:
        raise ScenarioError(key, sentence(str(error))) from None


def sentence(text: str) -> str:
    return text if text.endswith((".", "?")) else f"{text}."
