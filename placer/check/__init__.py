"""The independent checker. It shares no code with the solver, and trusts no figure that a plan reports."""

from placer.check.result import CheckResult, Violation
from placer.check.stages import check

__all__ = ["CheckResult", "Violation", "check"]
