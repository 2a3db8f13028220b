"""What designs own and cost, by tree node and item: the models' own rules, on their rounded decisions."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cache

from placer import prices
from placer.limits import during, holds_in, rule_value
from placer.physics import day, fleet
from placer.plan.rows import RuleValue, TrainingRun
from placer.scenario.catalog import Accelerator
from placer.scenario.model import Scenario
from placer.scenario.sites import Campus
from placer.scenario.timeline import TreeNode
from placer.scenario.workloads import Load, Training
from placer.solver.assembly.design import Design, Designs
from placer.solver.candidates.horizon import Horizon
from placer.solver.candidates.ledger import NETWORK_ITEMS, Ledger, charge, installed_network
from placer.solver.model.investment import Arithmetic, Investments, Series, Wants, charge_breach
from placer.solver.model.usage import Usage

ITEMS = (
    *(
        "energy",
        "carbon",
        "capacity",
        "take_or_pay",
        "campus",
        "buildings",
        "accelerators",
        "lost_efficiency",
        "placement",
    ),
    *(*NETWORK_ITEMS, "transport", "bursts", "rules"),
)


def pin_placement(usage: Usage, design: Design, apart_from: Collection[str] = ()) -> None:
    scenario, resting = usage.scenario, _resting_gpus(usage.scenario, design)
    for row in (row for row in design.placed if row.workload not in apart_from):
        workload = scenario.index.workloads[row.workload]
        usage.open[row.campus] = usage.hosts[row.workload][row.campus] = 1
        if isinstance(workload, Load):
            usage.draw(workload, row.campus, row.it_mw)
        elif isinstance(workload, Training):
            usage.use_gpus(workload.on(row.accelerator), row.campus, row.gpus)
        else:
            for slice_ in range(len(day.slices(scenario))):
                key = (row.workload, row.stage, row.campus, row.accelerator, slice_)
                usage.use_gpus(
                    workload.on(row.accelerator),
                    row.campus,
                    row.gpus_in(slice_),
                    slice_,
                    resting[key],
                    row.stage,
                )


def pinned(tree_node: TreeNode, design: Design) -> Usage:
    """What its workloads and its idle GPUs use, with no network."""
    usage = Usage(tree_node)
    pin_placement(usage, design)
    for (accelerator, campus), gpus in design.fleets.items():
        usage.owned_gpus[campus][accelerator] = gpus
    return usage


def _resting_gpus(scenario: Scenario, design: Design) -> dict[tuple[object, ...], float]:
    found: dict[tuple[object, ...], float] = defaultdict(float)
    profiles = cache(lambda service: fleet.profiles(scenario, scenario.index.inference[service]))
    for row in design.served:
        demand = scenario.index.demand[row.demand]
        for slice_, rate in enumerate(day.rates(scenario, demand)) if demand.hourly else ():
            for stage, campus, name in zip(
                fleet.STAGES, (row.prefill, row.decode), row.accelerators, strict=True
            ):
                per_request = fleet.sizing(profiles(demand.service)[name], stage).gpus_per_request_s
                found[demand.service, stage, campus, name, slice_] += (
                    row.requests_per_s[slice_] * rate.resting * per_request
                )
    return found


def pin_optics(usage: Usage, design: Design) -> None:
    for hop in design.hops:
        for end in hop.candidate.ends:
            usage.optics_mw[end].append(hop.wavelengths * hop.transmission.watts / 1e6)


class Costing(Arithmetic):
    """The installed capacity and the ledger that follow from designs."""

    def __init__(
        self, horizon: Horizon, designs: Designs, runs: Mapping[TreeNode, Sequence[TrainingRun]]
    ) -> None:
        super().__init__(horizon, Ledger(horizon))
        self._designs, existing = designs.tree_nodes, installed_network(horizon.scenario, designs.existing)
        self.usages: dict[TreeNode, Usage] = {}
        for tree_node, design in self._designs.items():
            usage = self.usages[tree_node] = Usage(tree_node, self.ledger)
            pin_placement(usage, design)
            pin_optics(usage, design)
            before = self.usages[tree_node.previous].network if tree_node.previous else existing
            usage.network = installed_network(tree_node.scenario, design.hops, before)
            usage.hop_ends = {end: 1 for hop in design.hops for end in hop.candidate.ends}
            for each in design.bursts:
                usage.bursts[each.right].append((each.transfer, each.a, each.b, each.gbps))
            self._charge_circuits(tree_node, design, runs[tree_node])
        charge(self.ledger, {tree_node: usage.network for tree_node, usage in self.usages.items()}, existing)
        self.investments = Investments(self, self.usages)
        self.rules = {tree_node: list(self._charge_rules(usage)) for tree_node, usage in self.usages.items()}

    def gpus(self, accelerator: Accelerator, campus: Campus, wants: Wants) -> Series:
        """Those in use, or more where the design buys ahead."""
        key = (accelerator.id, campus.id)
        return super().gpus(
            accelerator,
            campus,
            {m: [*each, self._designs[m].fleets.get(key, 0)] for m, each in wants.items()},
        )

    def built_it_mw(self, campus: Campus, wants: Wants) -> Series:
        ahead = {m: design.built_ahead_mw.get(campus.id, 0) for m, design in self._designs.items()}
        return super().built_it_mw(campus, {m: [*each, ahead[m]] for m, each in wants.items()})

    def items(self, tree_node: TreeNode) -> dict[str, float]:
        return {item: float(sum(self.ledger.terms(tree_node, [item]))) for item in ITEMS}

    def _charge_circuits(self, tree_node: TreeNode, design: Design, runs: Sequence[TrainingRun]) -> None:
        scenario, ledger = tree_node.scenario, self.ledger
        for run in runs:
            if run.efficiency:
                value_usd = prices.job_value_usd(scenario, design.layouts[run.id].variant.job)
                ledger.pay(tree_node, "lost_efficiency", (1 / run.efficiency - 1) * value_usd)
            usd_per_gbps = design.layouts[run.id].variant.transport_usd_per_gbps
            ledger.pay(
                tree_node, "transport", usd_per_gbps * sum(link.gbps for link in design.links_of(run.id))
            )
        handed_gbps = sum(
            path.gbps * path.handoffs(scenario) for each in design.circuits for path in each.paths
        )
        ledger.pay(tree_node, "handoffs", handed_gbps * scenario.economics.handoff_usd_per_gbps_year)

    def _charge_rules(self, usage: Usage) -> Iterator[RuleValue]:
        sides = [side for side, _ in self.horizon.inputs[usage.tree_node].rule_sides]
        for rule in (each for each in usage.scenario.rules if holds_in(usage.tree_node, each)):
            own, slices = [each for each in sides if each.row is rule], during(rule, usage.slices)
            usd = sum(
                charge_breach(self, usage, each, [each.excess(view) for view in slices]) for each in own
            )
            worst = max(slices, key=lambda view: max((each.excess(view) for each in own), default=0))
            yield RuleValue(
                id=rule.id,
                value=round(rule_value(worst, rule), 8) + 0.0,  # No solver noise, and no negative zero.
                at_most=rule.at_most,
                at_least=rule.at_least,
                unit=rule.unit,
                usd_per_year=None if rule.usd_per_unit_year is None else usd,
            )
