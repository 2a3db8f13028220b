"""Moving requests to spare GPUs: a maximum flow that starts from where they are, and so moves few."""

from collections import Counter, deque
from collections.abc import Callable
from itertools import pairwise

TINY = 1e-9
"""In requests a second."""


class Balance:
    def __init__(self, room: dict[str, float], may_use: Callable[[str, str], bool]) -> None:
        self.room = room
        """What more each campus can serve."""
        self.served: dict[str, dict[str, float]] = {campus: {} for campus in room}
        """By campus, then demand."""
        self._may_use = may_use
        self._dead_ends: set[str] = set()
        self._arrivals: dict[str, list[str]] = {campus: [] for campus in room}
        self._passed: Counter[tuple[str, str]] = Counter()
        """By two campuses: how many of the first's arrivals have left it, or may not go to the second."""

    def put(self, demand: str, campus: str, rate: float) -> float:
        """Serve as much as fits there, and return the rest."""
        taken = min(rate, self.room[campus])
        if taken > TINY:
            self._shift(demand, campus, taken)
        return rate - taken

    def make_way(self, demand: str, rate: float) -> float:
        """Serve as much as fits anywhere that it may, moving others where they may go. Return the rest."""
        while rate > TINY and (moves := self._moves(demand)):
            # Each move but the first takes its demand away from the campus of the move before.
            leaving = [(mover, campus) for (_, campus), (mover, _) in pairwise(moves)]
            moved = min(rate, self.room[moves[-1][1]], *(self.served[at][mover] for mover, at in leaving))
            for mover, campus in leaving:
                self._shift(mover, campus, -moved)
            for mover, campus in moves:
                self._shift(mover, campus, moved)
            rate -= moved
        return rate

    def _shift(self, demand: str, campus: str, rate: float) -> None:
        if rate > 0 and self.served[campus].get(demand, 0) <= TINY:
            self._arrivals[campus].append(demand)
        self.room[campus] -= rate
        self.served[campus][demand] = self.served[campus].get(demand, 0) + rate

    def _moves(self, start: str) -> list[tuple[str, str]]:
        """The shortest chain of (demand, campus to go to) that ends at a campus with room."""
        if all(room <= TINY for room in self.room.values()):
            return []
        queue: deque[list[tuple[str, str]]] = deque([[]])
        full = set(self._dead_ends)
        while queue:
            before = queue.popleft()
            others = [campus for campus in self.room if campus not in full]
            if before:
                onward = self._onward(before[-1][1], others)
            else:
                onward = [(start, campus) for campus in others if self._may_use(start, campus)]
            for mover, campus in onward:
                if self.room[campus] > TINY:
                    return [*before, (mover, campus)]
                full.add(campus)
                queue.append([*before, (mover, campus)])
        self._dead_ends = full
        return []

    def _onward(self, at: str, others: list[str]) -> list[tuple[str, str]]:
        """For each other campus, the first demand at this one that may go there; the earliest first."""
        arrivals, served, found = self._arrivals[at], self.served[at], []
        for campus in others:
            place = self._passed[at, campus]
            while place < len(arrivals) and not (
                served[arrivals[place]] > TINY and self._may_use(arrivals[place], campus)
            ):
                place += 1
            self._passed[at, campus] = place
            if place < len(arrivals):
                found.append((place, campus))
        return [(arrivals[place], campus) for place, campus in sorted(found, key=lambda each: each[0])]
