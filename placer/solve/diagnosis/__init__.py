"""Why there is no plan, and the changes that give one."""

from placer.solve.diagnosis.cuts import rule_out
from placer.solve.diagnosis.ways import diagnose

__all__ = ["diagnose", "rule_out"]
