"""Worker processes, for a study's runs and for a solve's second core.

loky starts each as a fresh interpreter, as a fork is unsafe beside threads. Unlike `multiprocessing`, it does
not run the user's script again, so that needs no main guard. Its pools are not used: they fail every task
when one process dies, and carry no messages while a task runs.

A worker takes no signal that can be caught, and ends as soon as its parent does.
"""

import os
import pickle
import queue
import signal
import sys
import threading
import traceback
from collections.abc import Callable, Mapping
from contextlib import redirect_stderr, redirect_stdout, suppress
from io import StringIO
from multiprocessing import Pipe, current_process, resource_tracker, set_start_method, util
from multiprocessing.connection import Connection, wait
from typing import Any

from placer import interrupts
from placer.garbage import collect_seldom

EXIT_S = 5
"""A process closes its pipes a little before it has an exit code."""

# Starting a process reaps all that have ended, which would take its exit code from another thread.
_lock = threading.RLock()


def cores() -> int:
    """Those that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class WorkerDied(Exception):
    """The process has ended, and all that it sent has been received."""

    def __init__(self, code: int) -> None:
        self.by_signal = code < 0
        super().__init__(signal.strsignal(-code) or f"signal {-code}" if code < 0 else f"exit code {code}")


class WorkerFault(RuntimeError):
    """An exception that ended a worker, as text, since not all can be pickled."""


class Parent:
    """A worker's end of its pipes."""

    def __init__(self, inbox: Connection, outbox: Connection) -> None:
        self._outbox = outbox
        self._unread: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        threading.Thread(target=self._listen, args=[inbox], daemon=True).start()

    def send(self, message: object) -> None:
        self._outbox.send_bytes(pickle.dumps(message))

    def receive(self, timeout_s: float | None = None) -> Any:
        """Raises `queue.Empty` once the time is up."""
        return pickle.loads(self._unread.get(timeout=timeout_s))

    def _listen(self, inbox: Connection) -> None:
        with suppress(EOFError, OSError):
            while True:
                self._unread.put(inbox.recv_bytes())
        os._exit(0)


class Worker:
    """A process that runs `serve`, a function of some module. Raises OSError if none can be started.

    It imports that module, which is most of its start-up, only once it is sent something.
    One thread may send and receive, and then close it. Any thread may kill it.
    """

    def __init__(self, serve: Callable[[Parent], None], environment: Mapping[str, str] | None = None) -> None:
        from loky.backend import get_context

        _fill_standard_streams()
        (its_inbox, self._outbox), (self._inbox, its_outbox) = Pipe(duplex=False), Pipe(duplex=False)
        self._process = get_context("loky").Process(
            target=_main, args=(its_inbox, its_outbox), env=dict(environment or {})
        )
        with its_inbox, its_outbox:
            _start(self._process)
        # At exit `multiprocessing` waits for its children, and this one would wait for more work.
        self._kill = util.Finalize(self, _kill, [self._process], exitpriority=0)
        self._unsent = [pickle.dumps(serve)]

    @property
    def is_alive(self) -> bool:
        return not wait([self._process.sentinel], 0)

    def send(self, pickled: bytes) -> None:
        """Whether it has died is for `receive` to tell, as its last messages may still be waiting."""
        messages, self._unsent = [*self._unsent, pickled], []
        with suppress(OSError):
            for message in messages:
                self._outbox.send_bytes(message)

    def receive(self, timeout_s: float | None = None) -> Any:
        """Its next message. Raises TimeoutError, WorkerDied, or its own MemoryError or WorkerFault."""
        if not wait([self._inbox], timeout_s):
            raise TimeoutError
        try:
            message = pickle.loads(self._inbox.recv_bytes())
        except (EOFError, OSError):
            wait([self._process.sentinel], EXIT_S)
            _kill(self._process)
            raise WorkerDied(self._process.exitcode or 0) from None
        if isinstance(message, MemoryError | WorkerFault):
            raise message
        return message

    def kill(self) -> None:
        self._kill()

    def close(self) -> None:
        self.kill()
        self._inbox.close()
        self._outbox.close()


def _fill_standard_streams() -> None:
    """A pipe would get the number of one that is closed, and the worker would take it for that stream."""
    while (number := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(number, True)
    os.close(number)


def _start(process: Any) -> None:
    if os.name == "posix":
        # loky would start this helper in the block below, and that unblocks the signals.
        resource_tracker.ensure_running()
    # A scheduler or a terminal signals every process of a job. That is for the parent to handle.
    with _lock, interrupts.blocked():
        # A pool's workers may have no children, lest those outlive them. These cannot.
        parent = current_process()
        was_daemon, parent.daemon = parent.daemon, False
        try:
            # loky flushes both, though a program with no console has neither.
            with redirect_stdout(sys.stdout or StringIO()), redirect_stderr(sys.stderr or StringIO()):
                process.start()
        except RuntimeError as error:  # A spawned process is still importing the user's script.
            raise ChildProcessError(str(error)) from None
        finally:
            parent.daemon = was_daemon


def _kill(process: Any) -> None:
    with _lock:
        if process.is_alive():
            if sys.platform == "win32":
                process.terminate()
            else:
                os.kill(process.pid, signal.SIGKILL)  # loky's processes have no `kill`
            process.join()


def _main(inbox: Connection, outbox: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Windows cannot block it.
    collect_seldom()
    if os.name == "posix":
        # It never forks. Under any other method Pyomo's lock has a name, and a kill is reported as a leak.
        set_start_method("fork", force=True)
    os.dup2(2, 1)  # What a library prints must not land among a command's results.
    parent = Parent(inbox, outbox)
    with suppress(BrokenPipeError):
        try:
            parent.receive()(parent)
        except MemoryError:
            parent.send(MemoryError())
        except Exception as error:
            where = traceback.extract_tb(error.__traceback__)[-1]
            parent.send(WorkerFault(f"{error!r} in {where.name}, line {where.lineno}"))
    os._exit(0)
