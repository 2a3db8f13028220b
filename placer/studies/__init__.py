"""Questions about a scenario or a plan. Each is also a command, and answers in DataFrames."""

from importlib import import_module

_HOMES = {
    "alternatives": "placer.studies.varying.alternatives",
    "audit": "placer.studies.exposure.risks",
    "batch": "placer.studies.varying.sweep",
    "compare": "placer.studies.contrast.compare",
    "drill": "placer.studies.outages.drill",
    "explain": "placer.studies.reasoning.explain",
    "fixes": "placer.studies.reasoning.fixes",
    "pareto": "placer.studies.varying.pareto",
    "sweep": "placer.studies.varying.sweep",
    "tornado": "placer.studies.varying.tornado",
    "why_not": "placer.studies.reasoning.why_not",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> object:
    if name in _HOMES:
        return getattr(import_module(_HOMES[name]), name)
    raise AttributeError(f"module 'placer.studies' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
