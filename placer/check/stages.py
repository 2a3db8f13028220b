"""The order of a check. A plan's form comes first, since limits and costs mean nothing without it."""

import math
from collections.abc import Iterator, Sequence

from placer.check import (
    capacity,
    circuits,
    claims,
    costing,
    diversity,
    figures,
    hops,
    lines,
    placements,
    references,
    required,
    serving,
    spectrum,
    training,
)
from placer.check.facts import Facts
from placer.check.result import CheckResult, Violation
from placer.check.runs import Run
from placer.plan.model import Plan
from placer.scenario.model import Scenario


def check(scenario: Scenario, plan: Plan) -> CheckResult:
    """Test a plan against every rule of a scenario and price it, from its decisions alone."""
    if plan.status not in ("optimal", "feasible"):
        message = f"The status is {plan.status}, so there is no plan to check."
        return CheckResult((Violation("status", plan.scenario, message),))
    if faults := tuple(references.violations(scenario, plan)) or tuple(_shapes(scenario, plan)):
        return CheckResult(faults)
    lit = {hop.id: lines.resolve(scenario, hop) for hop in plan.hops}
    streams = circuits.streams(scenario)
    if faults := tuple(
        v for c in plan.circuits for v in circuits.shape_violations(scenario, streams, lit, c)
    ):
        return CheckResult(faults)
    traced = [circuits.trace(scenario, streams, lit, circuit) for circuit in plan.circuits]
    return _check_well_formed(Facts(scenario, plan, list(lit.values()), traced))


def _shapes(scenario: Scenario, plan: Plan) -> Iterator[Violation]:
    yield from placements.shape_violations(scenario, plan)
    for hop in plan.hops:
        yield from hops.violations(scenario, hop)


def _check_well_formed(facts: Facts) -> CheckResult:
    runs, faults = training.resolve(facts)
    served = serving.resolve(facts)
    faults += [*_limits(facts, runs, served), *figures.violations(facts, runs, served)]
    items = costing.items(facts, runs)
    total = sum(items.values())
    if len(runs) < len(facts.scenario.training) or not math.isfinite(total):
        # A job that cannot run, already reported, has no price for its lost time.
        return CheckResult(tuple(faults))
    return CheckResult((*faults, *claims.violations(facts.scenario, facts.plan, items)), total, items)


def _limits(facts: Facts, runs: Sequence[Run], served: Sequence[serving.Served]) -> Iterator[Violation]:
    yield from placements.violations(facts)
    for run in runs:
        yield from training.violations(run)
    yield from serving.violations(facts, served)
    yield from required.violations(facts)
    for circuit in facts.circuits:
        yield from circuits.violations(circuit)
        yield from diversity.violations(circuit)
    yield from capacity.violations(facts)
    yield from spectrum.violations(facts)
