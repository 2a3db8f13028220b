"""How every Pyomo model is put together: the work of each tree node, then investments, then limits."""

from collections.abc import Callable, Iterable

from pyomo.core import is_potentially_variable

from placer.limits import Inequality, during
from placer.physics.fleet import least_mean_it_mw
from placer.scenario.timeline import TreeNode
from placer.scenario.workloads import Training
from placer.solver.candidates.horizon import Horizon
from placer.solver.model.campuses import Campuses
from placer.solver.model.investment import Investments, Variables, charge_breach
from placer.solver.model.model import Decision, Expr, Model


class Formulation:
    """The base of every model. A subclass adds workloads and any network, and then calls `complete`."""

    investments: Investments

    def __init__(self, horizon: Horizon) -> None:
        self.model = Model(horizon)
        self.campuses: dict[TreeNode, Campuses] = {}
        for tree_node in horizon.tree_nodes:
            previous = self.campuses[tree_node.previous] if tree_node.previous else None
            self.campuses[tree_node] = Campuses(self.model.at(tree_node), previous)
        # A search sets this to 1 while it treats GPUs as fractions.
        self._room = self.model.continuous(Decision.ROOM_TO_ROUND, 1)

    def complete(self, whole: bool) -> None:
        """Adds investments and limits. With `whole`, owned GPUs are whole, so a solution can be a design."""
        self._least = Variables(self.model, whole)
        self.investments = Investments(self._least, self.campuses)
        for tree_node, campuses in self.campuses.items():
            campuses.model.pay("accelerators", -self.model.horizon.committed[tree_node])
            self.add_limits(campuses, campuses.inputs.inequalities, campuses.slack)
            _add_power_needs_open(campuses)
            _add_required_campuses(campuses)

    def add_limits(
        self, campuses: Campuses, inequalities: Iterable[Inequality], slack: Callable[[Inequality], Expr]
    ) -> None:
        """used ≤ most + slack in each slice of the day, or a price on the excess."""
        slices = campuses.slices
        for each in inequalities:
            uses = [each.used(view) for view in during(each.row, slices)]
            if (fiber := campuses.least_fiber.get(each.side)) is not None:
                uses = [used + each.limit.sign * fiber for used in uses]
            uses = [used for used in uses if not _is_implied(each, used)]
            if not uses:
                continue
            given = slack(each)
            excesses = [each.limit.sign * (used - each.allowed) - given for used in uses]
            if each.usd_per_unit is not None:
                charge_breach(self._least, campuses, each, excesses)
                continue
            rounding = campuses.rounding_up(each) if any(map(is_potentially_variable, uses)) else 0
            for excess in excesses:
                room = rounding * self._room if rounding else 0
                self.model.require(each.limit.name, (excess + room) / each.scale <= 1e-9)


def _is_implied(inequality: Inequality, used: Expr | None) -> bool:
    """Whether a limit needs no row: what is used is a number within it, or a variable bounded by it."""
    if used is None:
        return True
    if is_potentially_variable(used):
        most = getattr(used, "ub", None)
        return inequality.limit.sign > 0 and most is not None and most <= inequality.allowed
    return bool(inequality.limit.sign * (used - inequality.allowed) <= 1e-7 * inequality.scale)


def _add_power_needs_open(campuses: Campuses) -> None:
    for name, is_open in campuses.open.items():
        if not is_potentially_variable(is_open):
            continue
        campus, over_mw = campuses.scenario.index.campuses[name], campuses.overflow_mw.get(name, 0)
        offered_mw = campus.power_mw * is_open + campus.pue * over_mw + 1e-9
        for each in campuses.slices:
            campuses.model.require("power_needs_open", campus.pue * each.workload_mw(name) <= offered_mw)


def _add_required_campuses(campuses: Campuses) -> None:
    scenario, running = campuses.scenario, campuses.inputs.running
    least_mw = scenario.policy.min_hosted_it_mw
    for campus in scenario.campuses if running else ():
        if campus.use == "required" and campus.power_mw:
            campuses.model.require("required_campus", campuses.workload_mw(campus.id) >= least_mw - 1e-9)
    for workload in running:
        required = dict.fromkeys(workload.required_campuses)
        for name in required:
            whole_mw = 0 if isinstance(workload, Training) else least_mean_it_mw(scenario, workload)
            it_mw = min(least_mw, whole_mw / len(required))
            campuses.model.require("required_campus", campuses.hosts[workload.id].get(name, 0) >= 1)
            campuses.model.require(
                "required_campus", campuses.workload_mw(name, (workload.id,)) >= it_mw - 1e-9
            )
