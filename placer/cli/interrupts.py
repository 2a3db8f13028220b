"""Ctrl-C: stop the work at once, but never while a plan is being saved."""

import math
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from time import monotonic

WIND_UP_S = 3
"""An impatient second Ctrl-C within this time must not cost the plan that the first is saving."""


class _State:
    seen: bool = False
    quiet_until_s: float = -math.inf


_state = _State()


@contextmanager
def watched() -> Iterator[None]:
    # A shell starts background jobs with Ctrl-C ignored, and that choice stands.
    if signal.getsignal(signal.SIGINT) is not signal.SIG_IGN:
        signal.signal(signal.SIGINT, _on_interrupt)
    try:
        yield
    finally:
        # Once the exit code is settled, Ctrl-C could only add a traceback to the shutdown.
        signal.signal(signal.SIGINT, signal.SIG_IGN)


def seen() -> bool:
    return _state.seen


def defer() -> None:
    """From now on Ctrl-C only sets the exit code."""
    _state.quiet_until_s = math.inf


def _on_interrupt(*_: object) -> None:
    _state.seen = True
    if monotonic() >= _state.quiet_until_s:
        _state.quiet_until_s = monotonic() + WIND_UP_S
        raise KeyboardInterrupt
