"""The prover in a process of its own. In a thread, it and the search would wait for each other's Python.

It is a fresh interpreter: a fork is unsafe beside threads, and `multiprocessing` would run the user's script
again. The two exchange pickles through pipes, and it ends when its pipe closes.
"""

import math
import os
import pickle
import signal
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from typing import IO, Any

from placer.candidates.survey import surveys
from placer.milp.relaxed import Placed
from placer.solve.clock import Clock
from placer.solve.errors import SolverFault
from placer.solve.incumbent import Search
from placer.solve.stages.prover import Prover

_PROGRAM = (
    "import sys; sys.path[:] = sys.argv[1:]; from placer.garbage import collect_seldom; collect_seldom(); "
    f"from {__name__} import serve; serve()"
)


class RemoteProver:
    def __init__(self, search: Search) -> None:
        self._search = search
        self.leaves: deque[Sequence[Placed]] = deque()
        self.done = False
        self._fault: str | None = None
        self._closing, self._nodes = False, 0
        self._process = subprocess.Popen(
            [sys.executable, "-c", _PROGRAM, *sys.path],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,  # Ctrl-C is for the search to handle
        )
        # Pickled here, as the search fills the scenario's caches while the other thread runs.
        question = pickle.dumps((search.horizon.scenario, search.goal, dict(search.hints)))
        self._listener = threading.Thread(target=self._listen, args=[question], daemon=True)
        self._listener.start()

    def raise_any_fault(self) -> None:
        if self._fault:
            raise SolverFault(f"the process that proves the bound failed: {self._fault}")

    def linger(self) -> None:
        """Wait while there is time, and a gap that it may close."""
        search = self._search
        while not (self.done or search.finished) and search.plan and search.clock.left_s:
            self._listener.join(0.05)

    def await_nodes(self, nodes: int) -> None:
        """It may yet prove that there is no plan."""
        while not self.done and self._nodes < nodes:
            self._search.clock.tick()
            self._listener.join(0.05)

    def close(self) -> None:
        self._closing = True
        self._process.kill()
        self._listener.join()
        with suppress(OSError), self._process:
            pass
        self.raise_any_fault()

    def _listen(self, question: bytes) -> None:
        search, orders, answers = self._search, self._process.stdin, self._process.stdout
        assert orders and answers
        try:
            orders.write(question)
            orders.flush()
            while (answer := pickle.load(answers))[0] == "progress":
                search.prove(answer[1])
                self.leaves.extend(answer[2])
                search.hints = answer[3]
                self._nodes += 1
                # It may have finished while its answers waited. Only the answers tell whether it failed.
                with suppress(OSError):
                    _send(orders, math.nan if search.finished else search.cutoff_usd)
            self._fault = answer[1]
        except (EOFError, OSError, pickle.UnpicklingError):
            if not self._closing:
                self._fault = f"it ended with code {self._process.wait()}"
        except Exception as error:
            self._fault = f"{type(error).__name__}: {error}"
        finally:
            self.done = True


def serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    orders, answers = sys.stdin.buffer, os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # a stray print must not reach the pipe
    try:
        scenario, goal, hints = pickle.load(orders)
        search = Search(scenario, Clock(math.inf), 0, goal=goal)
        search.hints = hints
        _prove(search, orders, answers)
        _send(answers, ("done", None))
    except (EOFError, BrokenPipeError):
        pass
    except Exception as error:
        _send(answers, ("done", f"{type(error).__name__}: {error}"))
    os._exit(0)


def _prove(search: Search, orders: IO[bytes], answers: IO[bytes]) -> None:
    cutoffs_usd = deque([math.inf], maxlen=1)

    def obey() -> None:
        with suppress(EOFError, OSError):
            while True:
                cutoffs_usd.append(pickle.load(orders))
        os._exit(0)

    def report() -> None:
        _send(answers, ("progress", search.bound_usd, list(prover.leaves), search.hints))
        prover.leaves.clear()

    threading.Thread(target=obey, daemon=True).start()
    prover = Prover(search, surveys(search.horizon), report)
    while not (prover.done or math.isnan(cutoffs_usd[0])):
        prover.step(cutoffs_usd[0])


def _send(pipe: IO[bytes], message: Any) -> None:
    pickle.dump(message, pipe)
    pipe.flush()
