"""What went wrong in a run without costing its plan: a fault, a lack of memory, or a killed process."""

import gc
import os
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path

STRICT = "PLACER_STRICT"
"""With this in the environment, no internal fault is survived. The tests set it, so that none is hidden."""
OPENING = "While "


@dataclass(frozen=True)
class Setback:
    message: str
    is_fault: bool = False
    """Whether placer itself went wrong, which puts the figures of that step in doubt."""


# Searches nest, as for regret, and all of them report to the one solve.
_collected: ContextVar[list[Setback]] = ContextVar("setbacks")


@contextmanager
def collected() -> Iterator[list[Setback]]:
    """The setbacks within the block. An enclosing block gets them too."""
    found: list[Setback] = []
    token = _collected.set(found)
    try:
        yield found
    finally:
        _collected.reset(token)
        _collected.get([]).extend(found)


def note(message: str) -> None:
    _collected.get([]).append(Setback(message))


@contextmanager
def survived(step: str) -> Iterator[None]:
    """An exception ends only the block, and is noted. `step` reads as "finding the regret"."""
    try:
        yield
    except Exception as error:
        is_fault, found = not isinstance(error, MemoryError), _collected.get(None)
        if found is None or (is_fault and os.environ.get(STRICT)):
            raise
        if not is_fault:
            # The frames hold what filled the memory, and Pyomo's models are cycles.
            traceback.clear_frames(error.__traceback__)
            gc.collect()
        found.append(Setback(f"{OPENING}{step}: {described(error)}", is_fault))


def described(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return "memory ran out."
    frame = traceback.extract_tb(error.__traceback__)[-1]
    where = f"{Path(frame.filename).name}:{frame.lineno}"
    return f"internal fault: {type(error).__name__}: {error} ({where}). Please report it with the scenario."
