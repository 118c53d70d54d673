"""Which decisions enter the dataset, and how many each stands for.

A decision that is followed by a division or an end is always kept, with weight 1. The others are counted
at every tick by stratum (type and phenotype), and a snapshot's rows share what their stratum has gathered
since the last one. A stratum that the snapshot misses is stood for by a few spare rows, put by earlier.
"""

import copy
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from tissue.draws import stream, uniforms
from tissue.kernels import Array
from tissue.lattice.cells import UNDECIDED, Census, Population
from tissue.lattice.decisions import Decisions
from tissue.lattice.records import ENDINGS, PART_ROWS, SLOTS, Records, Rows, strata
from tissue.lattice.settings import LatticeScenario

SPARES = 8
UNKNOWN = -1


class Sampler:
    """`begin` before a step acts and `finish` after it, when the fates are known."""

    saved = ("_owed", "_told", "_spares")

    def __init__(
        self, settings: LatticeScenario, census: Census, decisions: dict[str, Decisions], folder: Path
    ) -> None:
        self._census, self._folder, self._output = census, folder, settings.output
        self._records, self._key = Records(settings, decisions), stream(settings.seed or 0, 0, "dataset")
        self._owed = np.zeros(len(census) * SLOTS, np.int64)
        self._told: list[Array] = []
        self._spares = self._records.join([])
        self._candidates: list[Array] = []
        self._held: Iterator[Rows] | None = None
        self._tick = self._issued = 0
        if self._output.events:
            census.watchers.append(self._watch)

    def _followed(self, ids: Array) -> Array:
        """The draw is by id alone, so every snapshot holds the same cells."""
        return uniforms(self._key, np.ascontiguousarray(ids), 0) < self._output.sample

    def _tally(self, rows: Rows | Array) -> Array:
        return np.bincount(strata(rows)[rows["phenotype"] >= 0], minlength=len(self._owed))

    def begin(self, tick: int, *, snapshot: bool) -> None:
        self._tick, self._issued, covered = tick, self._census.issued, self._tally(self._spares)
        for cells in self._census.values():
            counts = cells.phenotype_counts()
            for index, phenotype in enumerate(cells.settings.phenotypes.values()):
                stratum, count = (cells.code - 1) * SLOTS + index, counts[index]
                self._owed[stratum] += count
                lasting = snapshot or phenotype.action != "die"
                if count and self._output.events and lasting and not covered[stratum]:
                    rows = np.flatnonzero(cells["phenotype"] == index)[:: -(-count // SPARES)].copy()
                    self._candidates.append(self._records.pack(cells, rows, tick))
        if snapshot:
            self._taken, self._held = np.zeros_like(self._owed), self._hold()
            next(self._held)

    def _hold(self) -> Iterator[Rows]:
        """Copy the snapshot and pause; then give it back. Most of a large one waits on disk."""
        kept, spilled, count = [], [], 0
        with tempfile.TemporaryFile(dir=self._folder) as spill:
            for cells in self._census.values():
                for start in range(0, len(cells), PART_ROWS):
                    rows: slice | Array = slice(start, start + PART_ROWS)
                    if self._output.sample < 1:
                        rows = start + np.flatnonzero(self._followed(cells["id"][rows]))
                    chunk = self._records.read(cells, rows)
                    self._taken += self._tally(chunk)
                    if (count := count + len(chunk["id"])) <= PART_ROWS:
                        kept.append(chunk)
                    else:
                        spilled.append(list(chunk))
                        for column in chunk.values():
                            np.save(spill, column)
            yield {}
            yield from kept
            spill.seek(0)
            yield from ({key: np.load(spill) for key in keys} for keys in spilled)

    def _watch(self, fate: str, cells: Population, rows: Array) -> None:
        if len(rows):
            records = self._records.pack(cells, rows, self._tick)
            if fate == "divided":
                records["divided"] = True
            else:
                records["fate"] = ENDINGS.index(fate)
            records["phenotype"][records["id"] >= self._issued] = UNDECIDED  # born in this very step
            self._told.append(records)

    def _events(self) -> Array:
        """A record for each cell and tick that was announced: its first state, and all that befell it."""
        told, self._told = self._records.join(self._told), []
        order = np.lexsort((told["id"], told["tick"]))
        fresh = (np.diff(told["id"][order], prepend=-1) != 0) | (
            np.diff(told["tick"][order], prepend=-1) != 0
        )
        which, events = np.cumsum(fresh) - 1, told.take(order[fresh])
        events["divided"][which[told["divided"][order]]] = True
        fates = told["fate"][order]
        events["fate"][which[fates > 0]] = fates[fates > 0]
        blank = events["phenotype"] == UNDECIDED
        events["q"][blank] = events["reward"][blank] = np.nan
        self._owed -= self._tally(events)
        return events

    def finish(self) -> Iterator[Rows]:
        """The rows that are ready to be written."""
        if self._candidates:
            now = [it["id"] for it in self._told if it["tick"][0] == self._tick]
            spares, self._candidates = self._records.join(self._candidates), []
            spares = spares[~np.isin(spares["id"], np.concatenate([[-1], *now]), kind="sort")]
            self._spares = self._records.join([self._spares, spares])
        if held := self._held:
            self._held = None
            yield from self._settle(held)
        elif sum(map(len, self._told)) >= PART_ROWS:
            yield self._records.unpack(self._events())

    def _settle(self, held: Iterator[Rows]) -> Iterator[Rows]:
        events = self._events()
        twice = (events["tick"] == self._tick) & (events["phenotype"] >= 0) & self._followed(events["id"])
        within = events[twice]  # these are in the snapshot too, and are sorted by id
        taken = self._taken - self._tally(within)
        spares = self._spares[taken[strata(self._spares)] == 0]
        taken += self._tally(spares)
        weights = self._owed / np.maximum(taken, 1)
        spares["weight"] = weights[strata(spares)]
        self._owed, self._spares = self._owed * (taken == 0), self._records.join([])
        between = self._records.join([events[~twice], spares])
        yield self._records.unpack(between.take(np.argsort(between["tick"], kind="stable")))
        for rows in held:
            count, eventful = len(rows["id"]), np.flatnonzero(np.isin(rows["id"], within["id"]))
            rows |= {"tick": np.full(count, self._tick), "weight": weights[strata(rows)]}
            rows |= {"fate": np.zeros(count, np.int8), "divided": np.zeros(count, bool)}
            own = within[np.searchsorted(within["id"], rows["id"][eventful])]
            for key in ("fate", "divided", "weight"):
                rows[key][eventful] = own[key]
            yield rows | {"sampled": np.ones(count, bool)}

    def last(self, tick: int) -> Iterator[Rows]:
        """The rows that end the table. The saved state stays as it is, since the run may be lengthened."""
        twin = copy.copy(self)
        twin._owed, twin._candidates = self._owed.copy(), []
        twin.begin(tick, snapshot=True)
        for rows in twin.finish():
            rows["fate"][rows["tick"] == tick] = UNKNOWN
            yield rows
