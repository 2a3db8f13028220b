"""Exit codes. Scripts depend on them."""

from enum import IntEnum


class Exit(IntEnum):
    OK = 0
    FAULT = 1
    """A plan fails its check, or the program itself failed."""
    BAD_INPUT = 2
    INFEASIBLE = 3
    NO_PLAN = 4
    INTERRUPTED = 130
