"""Solving a model that has hops in it: first roughly, then exactly where the rough answer used fiber."""

import logging
from collections.abc import Callable, Iterator, Sequence

from placer.milp.capacity import Capacity
from placer.milp.circuits import Circuit
from placer.milp.model import Model, Var
from placer.solve.clock import Clock
from placer.solve.highs import Outcome, Solver, Values

log = logging.getLogger("placer.solve")

FINE_DECISIONS = ("wavelengths", "pairs", "racks", "gpus")
TIDY_USD_PER_GBPS = 0.002


def tidy(solver: Solver, values: Values, circuits: Sequence[Circuit]) -> None:
    """Load a solution, with no circuit holding more than it needs and the faster of equal paths preferred."""

    def nudges() -> Iterator[tuple[Var, float]]:
        for circuit in circuits:
            for step, gbps in circuit.on_step.items():
                yield gbps, TIDY_USD_PER_GBPS * (1 + step.stretch.rtt_ms / 10)

    solver.load(solver.polish(values, nudges()))


def rough_then_exact(
    solver: Solver,
    model: Model,
    capacity: Capacity,
    clock: Clock,
    seconds: float,
    gap_usd: float,
    on_bound: Callable[[float], None] | None = None,
) -> Outcome:
    """Whole wavelengths matter little and slow the search most, so they wait until the hops are chosen."""
    fine = solver.numbers(variable for name in FINE_DECISIONS for variable in model.variables[name])
    rough = solver.search(
        0.6 * seconds, gap_usd=gap_usd, fractional=fine, on_bound=on_bound, needs_solution=True
    )
    log.debug("%.1f s: rough %s %.0f, bound %.0f", clock.elapsed_s, rough.status, rough.usd, rough.bound_usd)
    if on_bound:
        on_bound(rough.bound_usd)
    if rough.values is None:
        return rough
    solver.load(rough.values)
    unused = [
        variable
        for stretch, bought in capacity.bought.items()
        if not any(purchase.wavelengths.value > 1e-6 for purchase in bought.values())
        for variable in (capacity.in_use[stretch], *(purchase.wavelengths for purchase in bought.values()))
    ]
    fixed = dict.fromkeys(solver.numbers(unused), 0.0)
    exact = solver.search(0.4 * seconds, gap_usd=gap_usd / 2, fixed=fixed, needs_solution=True)
    log.debug("%.1f s: exact %s %.0f, bound %.0f", clock.elapsed_s, exact.status, exact.usd, exact.bound_usd)
    if exact.status == "infeasible":
        return solver.search(seconds, gap_usd=gap_usd, on_bound=on_bound)
    return Outcome("stopped", exact.usd, rough.bound_usd, exact.values)
