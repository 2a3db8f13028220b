"""Moving requests to spare GPUs: a maximum flow that starts from where they are, and so moves few."""

from collections import deque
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
        self.room[campus] -= rate
        self.served[campus][demand] = self.served[campus].get(demand, 0) + rate

    def _moves(self, start: str) -> list[tuple[str, str]]:
        """The shortest chain of (demand, campus to go to) that ends at a campus with room."""
        queue = deque([(start, list[tuple[str, str]]())])
        movers, full = {start}, set(self._dead_ends)
        if all(room <= TINY for room in self.room.values()):
            return []
        while queue:
            demand, before = queue.popleft()
            for campus, room in self.room.items():
                if campus in full or not self._may_use(demand, campus):
                    continue
                moves = [*before, (demand, campus)]
                if room > TINY:
                    return moves
                full.add(campus)
                others = [
                    id_ for id_, rate in self.served[campus].items() if rate > TINY and id_ not in movers
                ]
                movers.update(others)
                queue.extend((other, moves) for other in others)
        self._dead_ends = full
        return []
