"""Which decisions enter the dataset, and how many each stands for.

A decision that is followed by a division or an end is always kept, with weight 1. The others are counted
at every tick by stratum (type and phenotype), and a snapshot's rows share what their stratum has gathered
since the last one. A stratum that the snapshot misses is stood for by a few spare rows, put by earlier.
"""

import copy
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from tissue.draws import stream, uniforms
from tissue.kernels import Array
from tissue.lattice.cells import FATES, UNDECIDED, Census, Population
from tissue.lattice.columns import state_names
from tissue.lattice.decisions import Decisions
from tissue.lattice.settings import LatticeScenario

PART_ROWS = 250_000
SPARES = 8
ENDINGS = ("lived", *(fate for fate in FATES if fate != "divided"))
UNKNOWN = -1
_SLOTS = 16  # for a type's phenotypes


class Sampler:
    """`begin` before a step acts and `finish` after it, when the fates are known. Rows are records."""

    saved = ("_owed", "_waiting", "_spares")

    def __init__(
        self, settings: LatticeScenario, census: Census, decisions: dict[str, Decisions], folder: Path
    ) -> None:
        self._census, self._decisions, self._folder, self._output = census, decisions, folder, settings.output
        self._key = stream(settings.seed or 0, 0, "dataset")
        keys = list(state_names(settings))
        self._places = {name: [keys.index(key) for key in cells.variables] for name, cells in census.items()}
        self._dtype = np.dtype(
            [(key, np.int64) for key in ("tick", "id", "parent_id", "lineage")]
            + [("weight", np.float64), ("state", np.float32, (len(keys),))]
            + [("q", np.float32), ("reward", np.float32), ("site", np.int32), ("open", np.int16)]
            + [(key, np.int8) for key in ("type", "phenotype", "fate")]
            + [("divided", bool), ("sampled", bool)]
        )
        self._owed = np.zeros(len(census) * _SLOTS, np.int64)
        self._waiting: list[Array] = []
        self._spares: list[Array] = []
        self._announced: list[Array] = []
        self._candidates: list[Array] = []
        self._tick = self._issued = self._chunks = 0
        self._snapshot = False
        if self._output.events:
            census.watchers.append(self._watch)

    def _records(self, cells: Population, rows: Array) -> Array:
        records, decisions = np.zeros(len(rows), self._dtype), self._decisions[cells.name]
        records["tick"], records["type"], records["weight"] = self._tick, cells.code - 1, 1
        for key in ("id", "parent_id", "lineage", "site", "open", "phenotype"):
            records[key] = cells[key][rows]
        state = np.full((self._dtype["state"].shape[0], len(rows)), np.nan, np.float32)
        held = [cells.row_of[key] for key in cells.variables]
        state[self._places[cells.name]] = cells.columns.state.take(rows, axis=1)[held]
        records["state"], records["q"] = state.T, cells["<q>"][rows]
        records["reward"] = decisions.rewards(decisions.terms(rows))[records["phenotype"], range(len(rows))]
        return records

    def _followed(self, ids: Array) -> Array:
        """The draw is by id alone, so every snapshot holds the same cells."""
        share = self._output.sample
        return np.ones(len(ids), bool) if share == 1 else uniforms(self._key, ids.copy(), 0) < share

    def _join(self, parts: list[Array]) -> Array:
        # NumPy copies records field by field, many times slower than their bytes.
        return np.concatenate([np.empty(0, np.uint8), *(it.view(np.uint8) for it in parts)]).view(self._dtype)

    def _strata(self, records: Array) -> Array:
        return records["type"].astype(np.int64) * _SLOTS + records["phenotype"]

    def _tally(self, records: Array) -> Array:
        return np.bincount(self._strata(records)[records["phenotype"] >= 0], minlength=len(self._owed))

    def begin(self, tick: int, *, snapshot: bool) -> None:
        self._tick, self._issued, self._snapshot = tick, self._census.issued, snapshot
        covered = self._tally(self._join(self._spares))
        for cells in self._census.values():
            for index, phenotype in enumerate(cells.settings.phenotypes.values()):
                stratum, members = (cells.code - 1) * _SLOTS + index, cells["phenotype"] == index
                self._owed[stratum] += (count := np.count_nonzero(members))
                if count and self._output.events and not covered[stratum] and phenotype.action != "die":
                    rows = np.flatnonzero(members)[:: -(-count // SPARES)]
                    self._candidates.append(self._records(cells, rows.copy()))
        if snapshot:  # it waits on disk, since it can be as large as the model
            with ExitStack() as stack:
                self._held, self._chunks = stack.enter_context(tempfile.TemporaryFile(dir=self._folder)), 0
                for cells in self._census.values():
                    for start in range(0, len(cells), PART_ROWS):
                        rows = start + np.flatnonzero(self._followed(cells["id"][start : start + PART_ROWS]))
                        np.save(self._held, self._records(cells, rows))
                        self._chunks += 1
                stack.pop_all()

    def _watch(self, fate: str, cells: Population, rows: Array) -> None:
        if len(rows):
            records = self._records(cells, rows)
            records["divided"], records["fate"] = (
                (True, 0) if fate == "divided" else (False, ENDINGS.index(fate))
            )
            self._announced.append(records)

    def _events(self) -> Array:
        """A row for each cell that was announced: its state the first time, and all that befell it."""
        told, self._announced = self._join(self._announced), []
        _, first, which = np.unique(told["id"], return_index=True, return_inverse=True)
        events, ended = told.take(first), told["fate"] > 0
        events["divided"][which[told["divided"]]] = True
        events["fate"][which[ended]] = told["fate"][ended]
        # One that was born in this very step has decided nothing.
        blank = (events["id"] >= self._issued) | (events["phenotype"] == UNDECIDED)
        events["phenotype"][blank], events["q"][blank], events["reward"][blank] = UNDECIDED, np.nan, np.nan
        events["sampled"] = self._snapshot and self._followed(events["id"]) & ~blank
        return events

    def finish(self) -> Iterator[Array]:
        """The rows that are ready to be written."""
        eventful = np.empty(0, np.int64)
        if self._announced:
            self._waiting.append(events := self._events())
            self._owed -= self._tally(events)
            eventful = events["id"]
        self._spares += [_without(records, eventful) for records in self._candidates]
        self._candidates = []
        if self._snapshot:
            yield from self._settle(eventful)
        elif sum(map(len, self._waiting)) >= PART_ROWS:
            ready, self._waiting = self._join(self._waiting), []
            yield ready

    def _ordinary(self, eventful: Array) -> Iterator[Array]:
        self._held.seek(0)
        for _ in range(self._chunks):
            yield _without(np.load(self._held), eventful)

    def _settle(self, eventful: Array) -> Iterator[Array]:
        with self._held:
            taken = sum(map(self._tally, self._ordinary(eventful)), np.zeros_like(self._owed))
            spares = self._join(self._spares)
            spares = spares[taken[self._strata(spares)] == 0]
            taken += self._tally(spares)
            weights = self._owed / np.maximum(taken, 1)
            spares["weight"] = weights[self._strata(spares)]
            between = self._join([*self._waiting, spares])
            self._owed, self._waiting, self._spares = self._owed * (taken == 0), [], []
            yield between.take(np.argsort(between["tick"], kind="stable"))
            for records in self._ordinary(eventful):
                records["weight"], records["sampled"] = weights[self._strata(records)], True
                yield records

    def last(self, tick: int) -> Iterator[Array]:
        """The rows that end the table. The saved state stays as it is, since the run may be lengthened."""
        twin = copy.copy(self)
        twin._owed, twin._spares, twin._candidates = self._owed.copy(), list(self._spares), []
        twin.begin(tick, snapshot=True)
        for records in twin.finish():
            records["fate"][records["tick"] == tick] = UNKNOWN
            yield records


def _without(records: Array, ids: Array) -> Array:
    return records.compress(~np.isin(records["id"], ids)) if len(ids) else records
