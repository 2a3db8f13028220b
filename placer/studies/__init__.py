"""Questions about a scenario or a plan. Each is also a command, and answers in DataFrames."""

from importlib import import_module

_HOMES = {
    "alternatives": "placer.studies.variety",
    "audit": "placer.studies.risks",
    "batch": "placer.studies.runs",
    "compare": "placer.studies.differences",
    "drill": "placer.studies.failures",
    "explain": "placer.studies.reasons",
    "fixes": "placer.studies.ways_out",
    "pareto": "placer.studies.tradeoffs",
    "sweep": "placer.studies.runs",
    "tornado": "placer.studies.sensitivity",
    "why_not": "placer.studies.forcing",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> object:
    if name in _HOMES:
        return getattr(import_module(_HOMES[name]), name)
    raise AttributeError(f"module 'placer.studies' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
