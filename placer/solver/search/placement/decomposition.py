"""The search for large scenarios, by logic-based Benders decomposition (Hooker and Ottosson).

The master problem proposes placements, each is built, and one that cannot be built gives it cuts. Branch and
cut on the relaxation proves the bound meanwhile. With settled circuits the two parts are independent.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

from placer.limits import AT_THE_METER, Summand, summands
from placer.physics.traffic import without_transfers
from placer.scenario import timeline
from placer.scenario.model import Scenario
from placer.solver.candidates.aggregation import all_groups
from placer.solver.candidates.node_inputs import NodeInputs
from placer.solver.model.relaxed import TentativePlacement
from placer.solver.search.incumbent import Built, Search
from placer.solver.search.network.links import Commodity
from placer.solver.search.network.refining import NetworkBound, Refining
from placer.solver.search.placement.branch_and_cut import BranchAndCut
from placer.solver.search.placement.master import Master, shortlisted
from placer.solver.search.placement.second_core import RemoteBranchAndCut
from placer.solver.search.restricted.building import Attempt, Lessons, build
from placer.solver.search.restricted.mip import TooDear, solve_restricted
from placer.solver.search.start import WarmStart
from placer.solver.search.tuning import Budget, Building, FirstPlan, Moves, Rerouting


class Decomposition:
    """The loop that takes turns between the bound, the master problem and building its placements."""

    def __init__(
        self,
        search: Search,
        branch_and_cut: BranchAndCut | RemoteBranchAndCut,
        first: TentativePlacement | None,
    ) -> None:
        """The search must have a plan already: from `first`, or else from the plan to start from."""
        self._search, self._branch_and_cut, self._first = search, branch_and_cut, first
        search.begin("listing layouts")
        groups = all_groups(search.horizon)
        shortlist = shortlisted(search, groups, search.best.designs.campuses if search.best else ())
        self._is_shortlisted = shortlist != groups
        # The first plan's weight on fiber caps may be far more than is needed, so the master's starts at 0.
        self._master = Master(search, search.aggregations(shortlist))
        self._builder = Builder(search)
        self._waiting: dict[tuple[object, ...], TentativePlacement] = {}
        self._built: set[tuple[object, ...]] = set()
        self._best: TentativePlacement | None = None
        self._rivals = 0
        """The placements built since the best, which did not beat it."""

    def begin(self) -> None:
        search = self._search
        start = self._first or (search.start and search.start.tentative)
        if start and not search.finished:
            tentative = self._master.first() if self._first else None
            if not tentative or tentative.overflows:
                tentative = self._master.adopt(list(start.tree_nodes.values()))
            self._note(tentative)
            if self._waiting:
                self._build_cheapest()

    def solve(self, most_moves: float = math.inf) -> None:
        search, idle_moves, moves = self._search, 0, 0
        while not search.finished and moves < most_moves:
            search.begin("placing")
            self._branch_and_cut.take_turn()
            self._widen_if_outdone()
            before_usd = self._master.usd
            for _ in range(min(len(self._branch_and_cut.leaves), Moves.BEFORE_BUILDING)):
                self._note(self._master.adopt(self._branch_and_cut.leaves.popleft()))
            if idle_moves < Moves.MOST_IDLE or not self._branch_and_cut.done:
                self._note(self._master.move())
            elif not (self._waiting or self._branch_and_cut.leaves):
                break
            improved = self._master.usd < before_usd
            idle_moves, moves = 0 if improved else idle_moves + 1, moves + 1
            if self._waiting and (self._is_urgent() or not improved or moves % Moves.BEFORE_BUILDING == 0):
                self._build_cheapest()
        if self._best and search.best and not search.finished:
            self._builder.polish(self._best, 2, search.best)

    def _widen_if_outdone(self) -> None:
        """Gives the master problem all campuses once branch and cut finds a solution beyond its shortlist."""
        search, listed = self._search, self._master.campuses
        beyond = (
            set(each.open_campuses) - listed for leaf in tuple(self._branch_and_cut.leaves) for each in leaf
        )
        if self._is_shortlisted and any(beyond):
            self._master = Master(search, search.aggregations(), cap_weight=self._master.cap_weight)
            self._is_shortlisted = False

    def _note(self, tentative: TentativePlacement | None) -> None:
        if tentative and not tentative.overflows and tentative.outline not in self._built:
            self._waiting[tentative.outline] = tentative

    def _is_urgent(self) -> bool:
        """Whether to build at once: a tentative placement could close the gap, or time is short."""
        search = self._search
        closes = search.bound_usd >= self._master.usd * (1 - search.gap_asked / 2)
        return closes or search.clock.left_s < Budget.NEARLY_OVER * search.clock.elapsed_s

    def _build_cheapest(self) -> None:
        search = self._search
        tentative = min(self._waiting.values(), key=lambda each: each.usd)
        del self._waiting[tentative.outline]
        self._built.add(tentative.outline)
        # Its price is only an estimate, so one slightly dearer than the best plan's may still beat it.
        if self._best and tentative.usd > self._best.usd + 2 * abs(search.usd - self._best.usd):
            self._waiting.clear()
            return
        before_usd, attempt = search.usd, self._builder.build(tentative, self._master.cap_weight)
        if not attempt.built:
            self._master.learn(tentative, attempt)
        elif search.usd < before_usd or not self._best:
            self._best, self._rivals = tentative, 0
        else:
            self._rivals += 1
            if self._rivals == Moves.RIVALS_BEFORE_POLISH and search.best and not search.finished:
                with search.clock.share(Budget.FOR_POLISH):
                    self._builder.polish(self._best, 1, search.best)
                    Refining(search, search.best).improve(1)


class Builder:
    """Builds a tentative placement, and improves its network only while it could become the best plan."""

    def __init__(self, search: Search) -> None:
        self._search, self._has_switch = search, bool(search.horizon.scenario.policy.protection_switch)

    def build(self, tentative: TentativePlacement, cap_weight: float = 0) -> Attempt:
        search = self._search
        search.begin("routing")
        attempt = build(
            search, tentative, Building.NETWORK_S, Building.REPAIR_S, Lessons(cap_weight=cap_weight)
        )
        built, designer = attempt.built, attempt.designer
        if not (built and designer):
            if not attempt.names_a_cause:
                with search.clock.share(Budget.FOR_A_LATER_MIP):
                    attempt.built = solve_restricted(search, tentative, 1, math.inf)
        elif self._is_promising(built, Building.EXPECTED_SAVING):
            with designer.offering(same_circuits=False):
                designer.improve(Building.IMPROVING_S_A_CIRCUIT * (len(designer.commodities.all) + 5))
            built = designer.built or built
            if self._is_promising(built, Building.EXPECTED_SAVING / 3):
                self.polish(tentative, int(self._has_switch), built)
        return attempt

    def _is_promising(self, built: Built, saving: float) -> bool:
        saving += Building.SAVING_BY_A_SWITCH * self._has_switch
        return built.usd - saving * built.network_usd <= self._search.usd and not self._search.finished

    def polish(self, tentative: TentativePlacement, breadth: int, built: Built) -> None:
        """The exact model fits the amounts and rates to a network, and the network to them."""
        if len(built.designs.circuits) <= Building.MOST_CIRCUITS_TO_POLISH:
            self._search.begin("routing")
            with suppress(TooDear):
                solve_restricted(self._search, tentative, breadth, self._search.usd, built.designs.guide)


def is_settled(search: Search) -> bool:
    inputs = search.horizon.inputs.values()
    return (
        not search.goal and any(each.transfers for each in inputs) and all(map(_has_settled_circuits, inputs))
    )


def _has_settled_circuits(inputs: NodeInputs) -> bool:
    scenario = inputs.scenario
    spread = (*(job for job in scenario.training if job.max_campuses > 1), *inputs.services)
    talking = (each for each in scenario.index.workloads.values() if each.id in inputs.has_traffic)
    return (
        all(len(inputs.allowed(each)) == 1 for each in (*spread, *talking))
        and not (inputs.has_uplinks and scenario.index.workloads)
        and not (scenario.handovers or scenario.burst_rights)
        and not any(_ties_placement_to_network(factors) for _, factors in inputs.rule_sides)
    )


def _ties_placement_to_network(factors: Mapping[Summand, float]) -> bool:
    """Whether a rule counts both placement and network, or gains by the power that optics draw."""
    gains = (each.quantity in AT_THE_METER and factor < 0 for each, factor in factors.items())
    return len({each.is_of_the_network for each in factors}) > 1 or any(gains)


def _without_network(scenario: Scenario) -> Scenario:
    return without_transfers(scenario).model_copy(
        update={
            "existing_hops": (),
            "rules": tuple(
                each
                for each in scenario.rules
                if not any(s.is_of_the_network for s in summands(scenario, each))
            ),
            "routes": tuple(
                each.model_copy(update={"use": "optional"}) if each.use == "required" else each
                for each in scenario.routes
            ),
        }
    )


def _circuits(inputs: NodeInputs, tree_node: timeline.TreeNode) -> Sequence[Commodity]:
    def node(end: str) -> str:
        workload = inputs.scenario.index.workloads.get(end)
        return inputs.allowed(workload)[0] if workload else end

    found = (
        Commodity(node(each.source), node(each.target), each.gbps, each.sla, frozenset([tree_node]))
        for each in inputs.transfers
    )
    return [each for each in found if each.a != each.b]


class Settled:
    """Where no choice of campus changes a circuit, placement and network are apart, and their bounds add."""

    def __init__(self, search: Search, optimise: Callable[[Search], None]) -> None:
        self._search = search
        placement = search.on(timeline.edited(search.horizon.scenario, _without_network))
        placement.gap_asked = search.gap_asked / 4
        with (
            search.clock.softly(Budget.FOR_SETTLED_PLACEMENT, lambda: placement.plan is not None),
            search.clock.share(1),
        ):
            optimise(placement)
        self._placement = placement
        search.prove(placement.bound_usd)

    def _prove(self, network: NetworkBound) -> None:
        """Adds the two bounds. The worst future for the placement has at least the cheapest one's network."""
        search = self._search
        usd = min(network.by_future().values()) if search.horizon.worst_case else network.usd
        search.prove(math.inf if network.usd == math.inf else self._placement.bound_usd + usd)

    def construct(self) -> None:
        """Builds a plan, or else asks the network relaxation whether the traffic can fit at all."""
        search, plan = self._search, self._placement.plan
        if not (plan and (tentative := WarmStart(search.horizon, plan).tentative)):
            return
        search.begin("routing")
        build(search, tentative, FirstPlan.NETWORK_S, FirstPlan.SETTLED_REPAIR_S)
        if search.plan:
            return
        circuits = {
            tree_node: _circuits(inputs, tree_node) for tree_node, inputs in search.horizon.inputs.items()
        }
        typical_usd = sum(
            float(each.price_bounds.route_usd.sum()) for each in search.horizon.inputs.values()
        ) / len(circuits)
        with search.clock.share(Budget.FOR_A_PROOF_OF_NONE):
            NetworkBound(search.links, circuits, search.clock, typical_usd, self._prove).run(
                0, 1, lambda: False
            )

    def refine(self, has_second_core: bool) -> None:
        """Improves and bounds the network, with more rounds where there are more circuits and routes."""
        assert self._search.best
        refining = Refining(self._search, self._search.best, self._prove)
        choices = (
            len(refining.designer.commodities.all)
            + len(self._search.links.routes) // Rerouting.ROUTES_A_ROUND
        )
        refining.solve(choices + 1, has_second_core)
