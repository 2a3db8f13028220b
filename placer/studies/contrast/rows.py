"""A comparison's tables. Each class is a row, and its fields are the columns."""

from dataclasses import dataclass
from typing import Literal

from placer.studies.row_frames import Dated


@dataclass(frozen=True)
class CostRow:
    item: str
    a_usd_per_year: float
    b_usd_per_year: float
    difference_usd_per_year: float


@dataclass(frozen=True)
class FigureRow(Dated):
    figure: str
    a: float | None
    b: float | None
    difference: float | None


@dataclass(frozen=True)
class Move(Dated):
    workload: str
    stage: str
    from_: str | None
    to: str | None
    gpus: int
    it_mw: float


@dataclass(frozen=True)
class CampusChange(Dated):
    campus: str
    change: Literal["added", "removed", "changed"]
    a_power_mw: float
    b_power_mw: float


@dataclass(frozen=True)
class JobChange(Dated):
    job: str
    a_layout: str | None
    b_layout: str | None
    a_efficiency: float | None
    b_efficiency: float | None


@dataclass(frozen=True)
class HopChange(Dated):
    from_: str
    to: str
    routes: tuple[str, ...]
    protection_routes: tuple[str, ...]
    length_km: float
    change: Literal["added", "removed", "changed"]
    a_equipment: str | None
    b_equipment: str | None
    a_gbps: float
    b_gbps: float


@dataclass(frozen=True)
class InputChange:
    path: str
    a: str | None
    b: str | None
