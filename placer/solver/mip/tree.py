"""Branch and cut with reliability branching on pseudocosts (Achterberg, Koch and Martin), and diving.

HiGHS takes no cuts during its own search, and the relaxation is weak without them.
"""

import heapq
import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from placer.solver.mip.highs import Outcome, Values
from placer.solver.mip.linear import UNTIL_NONE, Basis, Limits, Linear

FRACTION = 1e-4
UNKNOWN_GAIN = 1e9
"""In the solver's units: that expected of a kind that is untried, so that it is tried first."""
ROUNDS_A_NODE = 2
TRIALS_A_NODE = 4
# With more rows a node takes seconds. The root then gets cuts until so many rounds add under this share.
MOST_ROWS_TO_BRANCH_AT_ONCE, ROOT_ROUNDS, ROOT_STALL = 10_000, 10, 3e-5
TRIES_AN_EARLIER_PSEUDOCOST_IS_WORTH = 2


@dataclass(frozen=True)
class _Branch:
    """What led to a node, to learn from."""

    place: int
    up: bool
    distance: float
    usd: float
    basis: Basis


class Tree:
    """It branches on the first tier that has a fraction. A tier lists kinds of columns: one that has not been
    tried is judged by the others of its kind."""

    def __init__(
        self,
        linear: Linear,
        tiers: Sequence[Sequence[Sequence[int]]],
        on_leaf: Callable[[Outcome], None],
        on_bound: Callable[[float], None],
    ) -> None:
        self._linear, self._on_leaf, self._on_bound = linear, on_leaf, on_bound
        self._unknown_usd = UNKNOWN_GAIN * linear.solver.unit_usd
        kinds = [(number, columns) for number, tier in enumerate(tiers) for columns in tier if columns]
        sizes = [len(columns) for _, columns in kinds]
        self._columns = np.array([column for _, columns in kinds for column in columns], dtype=int)
        self._kinds = np.repeat(np.arange(len(kinds)), sizes)
        self._tiers = np.repeat([number for number, _ in kinds], sizes)
        self._gain_usd = np.zeros((2, len(self._columns)))
        self._tries = np.zeros((2, len(self._columns)))
        self._order = itertools.count()
        self._open: list[tuple[float, int, Limits, _Branch | None]] = [
            (-math.inf, next(self._order), {}, None)
        ]
        self._closed_usd = math.inf
        """The least bound of any node that was dropped or finished."""
        self.nodes, self._root_usd = 0, list[float]()
        self._is_large = linear.solver.lp.getNumRow() > MOST_ROWS_TO_BRANCH_AT_ONCE

    @property
    def bound_usd(self) -> float:
        return min(self._closed_usd, self._open[0][0] if self._open else math.inf)

    @property
    def exhausted(self) -> bool:
        return not self._open

    @property
    def work(self) -> int:
        return self._linear.work

    def pseudocosts_usd(self) -> dict[int, tuple[float, float]]:
        """By column tried both ways: how far a whole step down, and one up, has raised the bound."""
        tried = self._tries.all(axis=0)
        down, up = (self._gain_usd[:, tried] / self._tries[:, tried]).tolist()
        return dict(zip(self._columns[tried].tolist(), zip(down, up, strict=True), strict=True))

    def expect(self, gains_usd: Mapping[int, tuple[float, float]]) -> None:
        """The pseudocosts of a like model. They save trials and steer the branching, and close no node."""
        for place, column in enumerate(self._columns.tolist()):
            if column in gains_usd:
                self._tries[:, place] = TRIES_AN_EARLIER_PSEUDOCOST_IS_WORTH
                self._gain_usd[:, place] = TRIES_AN_EARLIER_PSEUDOCOST_IS_WORTH * np.clip(
                    gains_usd[column], 0, self._unknown_usd
                )

    def solve_root(self) -> None:
        """Before any cut, for an early bound."""
        self._on_bound(self._linear.solve({}).bound_usd)

    def step(self, cutoff_usd: float) -> None:
        """Split the node with the least bound. It stays open until then, in case time runs out."""
        if self._cuts_the_root(cutoff_usd):
            return
        bound_usd, _, limits, branch = self._open[0]
        outcome = Outcome("stopped", bound_usd=bound_usd)
        if bound_usd < cutoff_usd:
            if branch:
                self._linear.restore(branch.basis)
            outcome = self._evaluate(limits, cutoff_usd)
            self._learn(branch, min(outcome.bound_usd, cutoff_usd))
        bound_usd = max(bound_usd, outcome.bound_usd)
        if not limits:
            self._on_bound(bound_usd)
        children: list[tuple[float, Limits, _Branch | None]] = []
        if outcome.values is not None and len(self._fractional(outcome.values)):
            children = self._split(limits, outcome, cutoff_usd)
        else:
            self._closed_usd = min(self._closed_usd, bound_usd)
            if outcome.values is not None:
                self._on_leaf(outcome)
                children = self._alternatives(limits, outcome)
        heapq.heappop(self._open)
        self.nodes += 1
        for child_usd, child, cause in children:
            heapq.heappush(self._open, (max(bound_usd, child_usd), next(self._order), child, cause))
        self._on_bound(self.bound_usd)

    def _cuts_the_root(self, cutoff_usd: float) -> bool:
        """One more round of cuts, while they gain. In a large linear program, branching gains far slower."""
        history = self._root_usd
        has_stalled = len(history) > ROOT_ROUNDS and history[-1] <= history[-1 - ROOT_ROUNDS] * (
            1 + ROOT_STALL
        )
        if self.nodes or has_stalled or not self._is_large or (history and history[-1] >= cutoff_usd):
            return False
        if not history:
            self.solve_root()
        history.append(max([self._linear.solve({}, rounds=1).bound_usd, *history[-1:]]))
        self._open[0] = (history[-1], *self._open[0][1:])
        self._on_bound(history[-1])
        return True

    def _evaluate(self, limits: Limits, cutoff_usd: float) -> Outcome:
        if not limits:
            self.solve_root()
        outcome = self._linear.solve(limits, cutoff_usd, ROUNDS_A_NODE)
        if outcome.values is not None and not len(self._fractional(outcome.values)):
            return self._linear.solve(limits, cutoff_usd, UNTIL_NONE)
        return outcome

    def _fractional(self, values: Values) -> np.ndarray:
        chosen = values[self._columns]
        return np.flatnonzero(np.abs(chosen - np.round(chosen)) > FRACTION)

    def _learn(self, branch: _Branch | None, usd: float) -> None:
        if branch and math.isfinite(usd):
            self._gain_usd[int(branch.up), branch.place] += max(usd - branch.usd, 0) / max(
                branch.distance, 0.1
            )
            self._tries[int(branch.up), branch.place] += 1

    def _child(self, limits: Limits, place: int, outcome: Outcome, up: bool) -> tuple[Limits, _Branch]:
        assert outcome.values is not None
        column = int(self._columns[place])
        number, (least, most) = outcome.values[column], self._linear.limits_of(column, limits)
        side = (math.ceil(number), most) if up else (least, math.floor(number))
        return {**limits, column: side}, _Branch(
            place, up, abs(side[not up] - number), outcome.usd, self._basis
        )

    def _scores(self, places: np.ndarray, values: Values) -> np.ndarray:
        """The product of the gains expected down and up."""
        part = values[self._columns[places]] % 1
        gains = []
        for side, distance in enumerate((part, 1 - part)):
            tries = self._tries[side]
            own = self._gain_usd[side] / np.maximum(tries, 1)
            tried = np.bincount(self._kinds, tries > 0)
            of_kind = np.where(
                tried > 0, np.bincount(self._kinds, own) / np.maximum(tried, 1), self._unknown_usd
            )
            gains.append(np.where(tries > 0, own, of_kind[self._kinds])[places] * distance)
        least = 1e-3 * np.maximum(*gains) + 1e-3 * self._linear.solver.unit_usd
        return np.maximum(gains[0], least) * np.maximum(gains[1], least)

    def _split(
        self, limits: Limits, outcome: Outcome, cutoff_usd: float
    ) -> list[tuple[float, Limits, _Branch | None]]:
        """Try out the most promising columns that have never been tried, then take the best."""
        assert outcome.values is not None
        self._basis = self._linear.basis()
        places = self._fractional(outcome.values)
        places = places[self._tiers[places] == self._tiers[places[0]]]
        bounds: dict[tuple[int, bool], float] = defaultdict(lambda: outcome.usd)
        for _ in range(TRIALS_A_NODE):
            place = int(places[np.argmax(self._scores(places, outcome.values))])
            if self._tries[:, place].all() or (place, True) in bounds:
                break
            for up in (False, True):
                child, branch = self._child(limits, place, outcome, up)
                self._linear.restore(self._basis)
                bounds[place, up] = self._linear.solve(child, cutoff_usd, ROUNDS_A_NODE).bound_usd
                self._learn(branch, min(bounds[place, up], cutoff_usd, 2 * outcome.usd))
        tried = [each for each in places if self._tries[:, each].all()] or [place]
        place = int(tried[np.argmax(self._scores(np.array(tried), outcome.values))])
        return [(bounds[place, up], *self._child(limits, place, outcome, up)) for up in (True, False)]

    def _alternatives(self, limits: Limits, leaf: Outcome) -> list[tuple[float, Limits, _Branch | None]]:
        """A dearer leaf may make a better plan, so undo each of this one's choices in turn."""
        assert leaf.values is not None
        children: list[tuple[float, Limits, _Branch | None]] = []
        for column in self._columns.tolist():
            least, most = self._linear.limits_of(column, limits)
            if (number := round(leaf.values[column])) > least:
                children.append((leaf.usd, {**limits, column: (least, number - 1)}, None))
                limits = {**limits, column: (number, most)}
        return children


NEARLY = 0.9
SLIVER = 1e-7
"""The most that a dive leaves. A sliver of a circuit carries traffic, which fixing it to 0 would strand."""
BEARABLE_STEP = 0.002


@dataclass(frozen=True)
class Decisions:
    columns: Sequence[int]
    optional: bool = False
    """Rounding down may be better than up: true of opening something, not of choosing among alternatives."""
    batches: int = 0
    """In about so many, where there is a hurry."""


def dive(linear: Linear, order: Sequence[Decisions], limits: Limits, rounds: int = 0) -> Outcome:
    """From the relaxation to a solution that is whole in the given columns, or to a dead end."""
    outcome = linear.solve(limits)
    while outcome.values is not None:
        outcome = linear.solve(limits, rounds=rounds) if rounds else outcome
        if outcome.values is None:
            break
        for least, kind in itertools.product((FRACTION, SLIVER), order):
            if (parts := _parts(outcome.values, kind.columns, limits, least)).any():
                limits, outcome = _round(linear, kind, parts, limits, outcome)
                break
        else:
            break
    return outcome


def _parts(values: Values, columns: Sequence[int], limits: Limits, least: float) -> Values:
    """The fractional parts that are over `least` from whole. A pinned column has only noise."""
    numbers = values[columns]
    parts = np.where(np.abs(numbers - np.round(numbers)) > least, numbers % 1, 0)
    for place in np.flatnonzero(parts).tolist():
        low, high = limits.get(columns[place], (0, math.inf))
        parts[place] *= low < high
    return parts


def _round(
    linear: Linear, kind: Decisions, parts: np.ndarray, limits: Limits, before: Outcome
) -> tuple[Limits, Outcome]:
    values = before.values
    assert values is not None

    def rounded(places: Sequence[int], up: bool) -> Limits:
        changed = dict(limits)
        for column in (kind.columns[place] for place in places):
            least, most = linear.limits_of(column, limits)
            whole = math.ceil(values[column]) if up else math.floor(values[column])
            # Two counts can pass a fraction back and forth for ever, so one that comes up again is pinned.
            changed[column] = (whole, whole) if column in limits else (whole, most) if up else (least, whole)
        return changed

    if len(nearly := np.flatnonzero(parts > NEARLY).tolist()) > 1:
        together = rounded(nearly, True)
        if (outcome := linear.solve(together)).values is not None:
            return together, outcome
    # Many fractions are mostly independent of each other, and one at a time would take too long.
    batch = (
        np.argsort(-parts, kind="stable")[: np.count_nonzero(parts) // kind.batches].tolist()
        if kind.batches
        else []
    )
    while len(batch) > 1:
        for upwards in (True, False):
            outcome = linear.solve(together := rounded(batch, upwards), before.usd * (1 + BEARABLE_STEP))
            if outcome.values is not None:
                return together, outcome
        batch = batch[: len(batch) // 3]
    largest = [int(np.argmax(parts))]
    up, down = rounded(largest, True), rounded(largest, False)
    raised = linear.solve(up)
    if raised.values is not None and parts.max() >= (NEARLY if kind.optional else FRACTION):
        return up, raised
    lowered = linear.solve(down, raised.usd)
    return (down, lowered) if lowered.usd < raised.usd else (up, raised)
