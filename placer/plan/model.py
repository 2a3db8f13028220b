"""The frozen result of a solve."""

from typing import Literal

from placer.plan.rows import CampusUse, Circuit, Cost, Finding, Hop, Placement, Record, Serving, TrainingRun

Status = Literal["optimal", "feasible", "infeasible", "no_plan"]


class Plan(Record):
    format_version: Literal[1] = 1
    scenario: str
    status: Status
    gap: float | None = None
    network_gap: float | None = None
    gap_asked: float | None = None
    solve_s: float | None = None
    first_plan_s: float | None = None
    interrupted: bool = False
    candidates: str | None = None
    cost: Cost | None = None
    campuses: tuple[CampusUse, ...] = ()
    placements: tuple[Placement, ...] = ()
    training: tuple[TrainingRun, ...] = ()
    serving: tuple[Serving, ...] = ()
    hops: tuple[Hop, ...] = ()
    circuits: tuple[Circuit, ...] = ()
    diagnosis: tuple[Finding, ...] = ()
    warnings: tuple[str, ...] = ()
    assumptions: tuple[str, ...] = ()
