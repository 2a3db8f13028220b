"""Branch and cut in a process of its own. In a thread, it and the search would wait for each other's Python.

The search sends it each new cutoff, and gets back the bound, the integral solutions and the pseudocosts.
"""

import math
import pickle
import queue
import threading
import time
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from placer import setbacks
from placer.processes import Parent, Worker, WorkerDied, WorkerFault
from placer.solver.clock import Clock
from placer.solver.errors import SolverFault
from placer.solver.model.relaxed import Placed
from placer.solver.search.incumbent import Search
from placer.solver.search.placement.branch_and_cut import BranchAndCut

MOST_STARTS = 2
"""A process that is killed twice is likely short of memory, and the search then goes on without it."""


class RemoteBranchAndCut:
    """Stands in for `BranchAndCut`, which runs in a worker process."""

    def __init__(self, search: Search, head_start_s: float = 0) -> None:
        """It waits so long for the first plan, as a busy second core often slows the first."""
        self._search = search
        self.leaves: deque[Sequence[Placed]] = deque()
        self.done = False
        self._fault: Exception | None = None
        self._deaths: list[str] = []
        self._closing = False
        self._starting = threading.Lock()
        self._process = Worker(serve)
        # Pickled here, as the search fills the scenario's caches while the other thread runs.
        question = pickle.dumps((search.horizon.scenario, search.goal, dict(search.pseudocosts)))
        self._listener = threading.Thread(target=self._attend, args=[question, head_start_s], daemon=True)
        self._listener.start()

    def linger(self) -> None:
        """Wait while there is time, and a gap that it may close."""
        search = self._search
        while not (self.done or search.finished) and search.plan and search.clock.left_s:
            self._listener.join(0.05)

    def take_turn(self, share: float = 1) -> None:
        """Does nothing, as the other process runs all the time."""

    def close(self) -> None:
        """Reports what befell the process. A bound that it sent before it was killed still holds."""
        with self._starting:
            self._closing = True
            self._process.kill()
        self._listener.join()
        if self._deaths:
            how = ", and again ".join(self._deaths)
            setbacks.note(f"The second process, which proves the bound, died ({how}). The gap may be wider.")
        if self._fault:
            with setbacks.survived("proving the bound"):
                raise self._fault

    def _attend(self, question: bytes, head_start_s: float) -> None:
        until_s = time.monotonic() + head_start_s
        while not (self._search.plan or self._closing) and time.monotonic() < until_s:
            time.sleep(0.02)
        try:
            while self._dies(question) and len(self._deaths) < MOST_STARTS:
                with self._starting, suppress(OSError):
                    if not self._closing:
                        self._process = Worker(serve)
                        continue
                break
        except Exception as error:
            self._fault = error
        finally:
            self.done = True

    def _dies(self, question: bytes) -> bool:
        """Listens to the process to its end, and says whether something else ended it."""
        search, process = self._search, self._process
        try:
            process.send(question)
            while answer := process.receive():
                bound_usd, leaves, search.pseudocosts = answer
                search.prove(bound_usd)
                self.leaves.extend(leaves)
                process.send(pickle.dumps(None if search.finished else search.cutoff_usd))
        except WorkerFault as fault:
            raise SolverFault(fault) from None
        except WorkerDied as death:
            if self._closing:
                return False
            if not death.by_signal:
                raise SolverFault(f"the second process ended with {death}") from None
            self._deaths.append(str(death))
            return True
        finally:
            process.close()
        return False


def serve(parent: Parent) -> None:
    """The second process. A cutoff of None ends it, and it answers None once it is done."""
    # Where Linux must kill a process for memory, let it be this one, which holds no plan.
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")
    scenario, goal, pseudocosts = parent.receive()
    search = Search(scenario, Clock(math.inf), 0, goal=goal)
    search.pseudocosts = pseudocosts

    def report() -> None:
        parent.send((search.bound_usd, list(branch_and_cut.leaves), search.pseudocosts))
        branch_and_cut.leaves.clear()

    branch_and_cut, cutoff_usd = BranchAndCut(search, report), math.inf
    while not branch_and_cut.done:
        with suppress(queue.Empty):
            while True:
                cutoff_usd = parent.receive(0)
        if cutoff_usd is None:
            break
        branch_and_cut.step(cutoff_usd)
    parent.send(None)
