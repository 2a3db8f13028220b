"""Ctrl-C, SIGTERM and SIGHUP: stop the work at once, but never while a plan is being saved."""

import math
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from time import monotonic

SIGNALS = tuple(getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name))
WIND_UP_S = 3
"""An impatient second Ctrl-C within this time must not cost the plan that the first is saving."""


class _State:
    seen: bool = False
    quiet_until_s: float = -math.inf


_state = _State()


@contextmanager
def watched() -> Iterator[None]:
    """For a whole command: each of the signals raises KeyboardInterrupt."""
    for number in SIGNALS:
        # A shell's background jobs ignore Ctrl-C, and nohup ignores SIGHUP. Those choices stand.
        if signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, _on_interrupt)
    try:
        yield
    finally:
        # Once the exit code is settled, a signal could only add a traceback to the shutdown.
        for number in SIGNALS:
            signal.signal(number, signal.SIG_IGN)


def seen() -> bool:
    return _state.seen


def defer() -> None:
    """From now on a signal only ends a search, and sets the exit code."""
    _state.quiet_until_s = math.inf


@contextmanager
def calling(stop: Callable[[], None]) -> Iterator[None]:
    """Within the block the signals only call `stop`. A program's own use of SIGTERM or SIGHUP stands."""
    # A pool ends its workers with SIGTERM, and would wait for ever for one that lived on.
    is_worker = "multiprocessing" in sys.modules and sys.modules["multiprocessing"].parent_process()
    ours = (_on_interrupt,) if is_worker else (_on_interrupt, signal.SIG_DFL)
    with _handling(
        (n for n in SIGNALS if n == signal.SIGINT or signal.getsignal(n) in ours), lambda _: stop()
    ):
        if _state.seen:
            stop()
        yield


@contextmanager
def held() -> Iterator[None]:
    """A signal that comes during the block takes effect after it."""
    pending: list[int] = []
    try:
        with _handling(SIGNALS, pending.append):
            yield
    finally:
        for number in pending:
            signal.raise_signal(number)


@contextmanager
def blocked() -> Iterator[None]:
    """A process that is started in the block never gets the signals, not even while it starts."""
    if sys.platform == "win32":
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, SIGNALS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


@contextmanager
def _handling(numbers: Iterable[int], handler: Callable[[int], None]) -> Iterator[None]:
    before = {}
    try:
        if threading.current_thread() is threading.main_thread():
            for number in numbers:
                if signal.getsignal(number) is not None:  # one set outside Python could not be put back
                    before[number] = signal.signal(number, lambda number, _: handler(number))
        yield
    finally:
        for number, previous in before.items():
            signal.signal(number, previous)


def _on_interrupt(*_: object) -> None:
    _state.seen = True
    if monotonic() >= _state.quiet_until_s:
        _state.quiet_until_s = monotonic() + WIND_UP_S
        raise KeyboardInterrupt
