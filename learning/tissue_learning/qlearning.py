"""Q-learning in a continuous state space, with Q fitted by support vector regression.

    Q(s, a) <- (1 - η) Q(s, a) + η [(1 - γ) r + γ max Q(s', a')]

η is the learning rate and γ the discount. The factor 1 - γ keeps Q on the scale of one reward. An
action that ends an agent is given its own state as s', so that ending is neither punished nor paid.
"""

import math
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np

from tissue_learning import memory, svr
from tissue_learning.memory import Record, Transitions
from tissue_learning.scores import Standard, judge_signs
from tissue_learning.svr import Array, Ensemble, Hyperparameters, Regression
from tissue_learning.tuning import Map, tune, weigh

HELD_OUT = 0.3  # of the transitions, which no tuned regression is fitted to
SETTLED = 0.02  # what may be left of the first estimate's error after the closing sweeps
MAX_SWEEPS = 200
EARLY_HANDICAP = 0.1  # of a final action while exploring, before the error of Q is known


@dataclass(frozen=True)
class Options:
    discount: float = 0.2
    learning_rate: float = 1.0
    samples: int = 600
    memory: Literal["balanced", "newest"] = "balanced"
    min_reward: float | None = None
    scoring: Literal["decisions", "signs"] = "decisions"
    kernels: Sequence[str] = svr.KERNELS
    population: int = 8
    generations: int = 3


class Lesson(NamedTuple):
    """The `targets` and the `standard` are in units of `scale`."""

    samples: Transitions
    targets: Array
    standard: Standard
    scale: float


@contextmanager
def early_stops_allowed() -> Iterator[None]:
    """Silence fits that stop at their iteration limit; they are scored like any other. Not thread-safe."""
    from sklearn.exceptions import ConvergenceWarning

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        yield


class QLearner:
    """`observe` transitions, `sweep` now and then while exploring, and `finish` for the tuned ensemble.

    Until then Q is a single untuned RBF regression. Rewards are learned in units of `scale`, in which they
    should be of order one. The `final` actions are those that cannot be taken back.
    """

    def __init__(
        self, action_count: int, options: Options, seed: int, scale: float = 1.0, final: Sequence[int] = ()
    ) -> None:
        self.action_count, self.options, self._seed, self._scale = action_count, options, seed, scale
        self._final = np.isin(np.arange(action_count), final) & (options.scoring == "decisions")
        self._estimate = Ensemble(action_count)
        self.curve: list[float] = []  # how far each sweep moved Q, as a root mean square
        self._rng = np.random.default_rng(seed).spawn(1)[0]  # apart from a caller who uses the same seed
        self._training: list[Transitions] = []
        self._held_out: list[Transitions] = []
        self._fixed: list[tuple[Transitions, Transitions]] = []

    @property
    def estimate(self) -> Ensemble:
        """The values to explore by."""
        return replace(self._estimate, handicaps=tuple(EARLY_HANDICAP * self._final)).scaled(self._scale)

    def observe(self, batch: Transitions) -> None:
        if self.options.min_reward is not None:
            batch = batch.take(batch.earned > self.options.min_reward)
        held = self._rng.random(batch.size) < (HELD_OUT if self.options.scoring == "decisions" else 0)
        self._training.append(batch.take(~held))
        self._held_out.append(batch.take(held))

    def keep(self, training: Transitions, held_out: Transitions) -> None:
        """Add transitions that are never forgotten."""
        self._fixed.append((training, held_out))

    def _recall(self, *, held_out: bool) -> Transitions | None:
        seen = self._held_out if held_out else self._training
        if seen:
            select = memory.balanced if self.options.memory == "balanced" else memory.newest
            seen[:] = [select(memory.join(*seen), self.options.samples * (3 if held_out else 1))]
        batches = [batch for batch in (*(pair[held_out] for pair in self._fixed), *seen) if batch.size]
        if not batches:
            return None
        samples = memory.join(*batches)
        return samples._replace(rewards=samples.rewards / self._scale)

    def record(self) -> Record | None:
        parts = [(pair[held], True, bool(held)) for pair in self._fixed for held in (0, 1)]
        parts += [(it, False, False) for it in self._training] + [(it, False, True) for it in self._held_out]
        if not parts:
            return None
        batches, probe, held_out = zip(*parts, strict=True)
        everything, sizes = memory.join(*batches), [batch.size for batch in batches]
        flags = np.repeat(probe, sizes), np.repeat(held_out, sizes)
        return Record(*everything._replace(rewards=everything.earned), np.ones(everything.size), *flags)

    def _future(self, samples: Transitions) -> Array:
        return np.where(samples.next_allowed, self._estimate.values(samples.next_states), -np.inf).max(axis=1)

    def _targets(self, samples: Transitions) -> tuple[Array, Array]:
        """Q now, and where the update takes it."""
        discount, rate = self.options.discount, self.options.learning_rate
        now = self._estimate.values(samples.states)[np.arange(samples.size), samples.actions]
        return now, now + rate * ((1 - discount) * samples.earned + discount * self._future(samples) - now)

    def _fitter(self, samples: Transitions, targets: Array) -> Callable[[str, Hyperparameters], Regression]:
        return lambda kernel, chosen: svr.fit(
            kernel, chosen, samples.states, samples.actions, targets, self.action_count
        )

    def _untuned(self, samples: Transitions, targets: Array) -> Regression:
        # Squared distances grow with the number of terms.
        return self._fitter(samples, targets)(
            "rbf", Hyperparameters(10.0, 0.01, 1 / max(1, samples.states.shape[1]))
        )

    def sweep(self) -> None:
        """Apply the update to every remembered transition, and refit the estimate."""
        if (samples := self._recall(held_out=False)) is not None:
            now, targets = self._targets(samples)
            self.curve.append(self._scale * float(np.sqrt(np.mean((targets - now) ** 2))))
            self._estimate = Ensemble(self.action_count, (self._untuned(samples, targets),), (1.0,))

    def _standard(self, samples: Transitions) -> Standard:
        """A held-out state's right values follow from its rewards and a regression of the future."""
        held_out = self._recall(held_out=True) or samples
        future = self._untuned(samples, self._future(samples)).values(held_out.states)
        reference = (1 - self.options.discount) * held_out.rewards + self.options.discount * future
        return Standard(held_out.states, held_out.allowed, held_out.rewards, reference, self._final)

    def lesson(self) -> Lesson | None:
        """What `finish` fitted and judged its regressions by, for others to be fitted and judged alike."""
        if (samples := self._recall(held_out=False)) is None:
            return None
        return Lesson(samples, self._targets(samples)[1], self._standard(samples), self._scale)

    def finish(
        self, parallel: Map = map, tuned: Callable[[], None] = lambda: None
    ) -> tuple[Ensemble, dict[str, Any]]:
        """The tuned ensemble, and an account of it in plain values. `tuned` is called after each kernel."""
        options = self.options
        contraction = max(1 - options.learning_rate * (1 - options.discount), SETTLED)
        for _ in range(min(MAX_SWEEPS, math.ceil(math.log(SETTLED) / math.log(contraction)))):
            self.sweep()
        if (samples := self._recall(held_out=False)) is None:
            return self._estimate, {"samples": 0}
        targets = self._targets(samples)[1]
        standard = self._standard(samples) if options.scoring == "decisions" else None
        judge = standard.judge if standard else judge_signs(samples.states, samples.actions, targets)
        search, fronts = (options.population, options.generations), {}
        for kernel in dict.fromkeys(options.kernels):
            fronts[kernel] = tune(self._fitter(samples, targets), kernel, judge, search, self._seed, parallel)
            tuned()
        ensemble = weigh([front[0] for front in fronts.values()], judge if standard else None)
        values = ensemble.values(judge.states)
        if standard:
            ensemble = replace(ensemble, handicaps=tuple(standard.handicaps(values).tolist()))
        return ensemble.scaled(self._scale), {
            "samples": samples.size,
            "scored_states": int(standard.scored.sum()) if standard else samples.size,
            "score": judge.score(values)._asdict(),
            "weights": dict(zip(fronts, ensemble.weights, strict=True)),
            "curve": self.curve,
            "fronts": {
                kernel: [each.regression.hyperparameters._asdict() | each.score._asdict() for each in front]
                for kernel, front in fronts.items()
            },
        }
