"""What is installed at the campuses over time, and what the campuses cost.

It is written once, for a model's variables and for a design's numbers. They differ only in how they find the
least that will do: a model leaves that to its objective, and a design takes a maximum.
"""

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from statistics import fmean

from placer import limits, prices
from placer.physics import day
from placer.scenario.catalog import Accelerator, Equipment
from placer.scenario.model import Index, Scenario
from placer.scenario.sites import Campus
from placer.scenario.timeline import TreeNode
from placer.scenario.workloads import Load
from placer.solver.candidates.horizon import Horizon
from placer.solver.candidates.ledger import Ledger
from placer.solver.model.model import Decision, Expr, Model, total
from placer.solver.model.usage import Usage

Series = Mapping[TreeNode, Expr]
Wants = Mapping[TreeNode, Sequence[Expr]]
"""By tree node: the amounts that must all be covered, such as one for each slice of the day."""


def added(owned: Series, tree_node: TreeNode, at_first: float) -> Expr:
    return owned[tree_node] - (owned[tree_node.previous] if tree_node.previous else at_first)


def keep(model: Model, owned: Series, at_first: float) -> None:
    for tree_node in owned:
        if tree_node.previous or at_first:
            model.require("kept", added(owned, tree_node, at_first) >= 0)


def wait_for(model: Model, owned: Series, at_first: float, row: Callable[[Index], Equipment]) -> None:
    """Nothing is added before the equipment's `available_from`, which each future may set differently."""
    for tree_node in owned:
        if not tree_node.can_buy(row(tree_node.scenario.index).available_from):
            model.require("not_yet_available", added(owned, tree_node, at_first) <= 0)


def non_anticipativity(model: Model, owned: Series, lead_time_months: float) -> None:
    """What must be ordered before the future is known is the same in all futures."""
    for tree_nodes in model.horizon.indistinguishable(lead_time_months):
        for one, two in itertools.pairwise(tree_nodes):
            model.require("non_anticipativity", owned[one] - owned[two] == 0)


class Arithmetic:
    """Works out the least installed capacity from a design's numbers."""

    def __init__(self, horizon: Horizon, ledger: Ledger) -> None:
        self.horizon, self.ledger = horizon, ledger

    def highest(self, name: str, *amounts: Expr) -> Expr:
        return max(amounts)

    def installed(
        self, name: str, wants: Wants, at_first: float, lead_time_months: float, step: float | None = None
    ) -> Series:
        """Enough for each need, never less than before, non-anticipative, and added in whole steps."""
        least = {tree_node: max(each) for tree_node, each in wants.items()}
        for tree_nodes in self.horizon.indistinguishable(lead_time_months):
            least |= dict.fromkeys(tree_nodes, max(least[each] for each in tree_nodes))
        held: dict[TreeNode, float] = {}
        for tree_node, amount in least.items():
            amount = at_first + step * math.ceil((amount - at_first) / step - 1e-7) if step else amount
            held[tree_node] = max(amount, held[tree_node.previous] if tree_node.previous else at_first)
        return held

    def gpus(self, accelerator: Accelerator, campus: Campus, wants: Wants) -> Series:
        at_first, step = campus.installed_gpus.get(accelerator.id, 0), self._rack_gpus(accelerator)
        name = Decision.OWNED_RACKS if step else Decision.IDLE_GPUS
        return self.installed(name, wants, at_first, accelerator.lead_time_months, step)

    def _rack_gpus(self, accelerator: Accelerator) -> int | None:
        return (self.horizon.scenario.policy.whole_racks and accelerator.rack_gpus) or 1

    def built_it_mw(self, campus: Campus, wants: Wants) -> Series:
        return self.installed("built_and_empty", wants, campus.built_it_mw, campus.lead_time_months)


class Variables(Arithmetic):
    """Adds variables and constraints for installed capacity. Owned GPUs are whole only with `whole`."""

    def __init__(self, model: Model, whole: bool) -> None:
        super().__init__(model.horizon, model.ledger)
        self._model, self._whole = model, whole

    def highest(self, name: str, *amounts: Expr) -> Expr:
        if len(amounts) == 1:
            return amounts[0]
        most = self._model.continuous(name)
        for each in amounts:
            self._model.require(f"{name}_is_enough", most >= each)
        return most

    def installed(
        self, name: str, wants: Wants, at_first: float, lead_time_months: float, step: float | None = None
    ) -> Series:
        model, first = self._model, {tree_node: each[0] for tree_node, each in wants.items()}
        if step:
            owned = {tree_node: at_first + step * model.integer(name) for tree_node in wants}
        elif at_first or sum(map(len, wants.values())) > 1:
            owned = {tree_node: amount + model.continuous(name) for tree_node, amount in first.items()}
        else:
            return first
        for tree_node, amounts in wants.items():
            for amount in amounts[0 if step else 1 :]:
                model.require("installed_is_enough", owned[tree_node] >= amount)
        keep(model, owned, at_first)
        non_anticipativity(model, owned, lead_time_months)
        return owned

    def gpus(self, accelerator: Accelerator, campus: Campus, wants: Wants) -> Series:
        owned, name = super().gpus(accelerator, campus, wants), accelerator.id
        wait_for(
            self._model, owned, campus.installed_gpus.get(name, 0), lambda index: index.accelerators[name]
        )
        return owned

    def _rack_gpus(self, accelerator: Accelerator) -> int | None:
        """The step in which GPUs are owned, or None where they need no integer variable.

        Single GPUs come out whole anyway, unless a budget, a rule or preemptible work can use part of one.
        """
        has_parts = any(
            each.scenario.economics.capital_budget_usd is not None
            or each.scenario.preemptible
            or (accelerator.idle_draw and each.gains_by_idle_power)
            for each in self.horizon.inputs.values()
        )
        step = super()._rack_gpus(accelerator)
        return step if self._whole and (has_parts or step != 1) else None


class Investments:
    """What the campuses own and pay, booked in the ledger. It is made after all that draws power."""

    def __init__(self, least: Arithmetic, usages: Mapping[TreeNode, Usage]) -> None:
        self._least, self._usages, self._ledger = least, usages, least.ledger
        self._slices = {tree_node: usage.slices for tree_node, usage in usages.items()}
        scenario = least.horizon.scenario
        self.gpus: dict[tuple[str, str], Series] = {}
        """Those owned, by accelerator and campus."""
        self.built_it_mw: dict[str, Series] = {}
        """At the campuses whose buildings have a price."""
        self.contracts_mw: dict[str, Series] = {}
        """At the campuses with take-or-pay."""
        for accelerator in scenario.accelerators:
            self._add_gpus(accelerator)
        for campus in scenario.campuses:
            self._add_campus(campus)
            if any(each.scenario.index.campuses[campus.id].build_usd_per_it_mw for each in usages):
                self._add_buildings(campus)
            if campus.take_or_pay_fraction:
                self._add_contract(campus)
        for usage in usages.values():
            self._charge_work(usage)
            self._charge_sites(usage)

    def _peaks_mw(self, campus: Campus, factor: float = 1) -> Wants:
        return {
            m: [factor * each.peak_it_mw(campus.id) for each in views] for m, views in self._slices.items()
        }

    def _add_campus(self, campus: Campus) -> None:
        hosting = {tree_node: [usage.open.get(campus.id, 0)] for tree_node, usage in self._usages.items()}
        opened = self._least.installed(
            "open_and_idle", hosting, int(campus.already_open), campus.lead_time_months
        )
        for tree_node, peaks_mw in self._peaks_mw(campus).items():
            usage, pay = self._usages[tree_node], partial(self._ledger.pay, tree_node)
            now, usage.opened_so_far[campus.id] = usage.scenario.index.campuses[campus.id], opened[tree_node]
            pay("campus", now.fixed_usd_per_year * opened[tree_node])
            if now.capacity_usd_per_it_mw_year:
                pay("capacity", now.capacity_usd_per_it_mw_year * self._least.highest("peak_mw", *peaks_mw))
            usd = prices.mean_it_mw_usd(usage.scenario, now)
            pay("energy", usd["energy"] * usage.mean_it_mw(campus.id, day.price_factors(usage.scenario, now)))
            if usd["carbon"]:
                pay("carbon", usd["carbon"] * usage.mean_it_mw(campus.id))

    def _add_buildings(self, campus: Campus) -> None:
        built = self.built_it_mw[campus.id] = self._least.built_it_mw(campus, self._peaks_mw(campus))

        def price_usd(scenario: Scenario) -> float:
            return scenario.index.campuses[campus.id].build_usd_per_it_mw

        self._ledger.buy("buildings", built, campus.built_it_mw, price_usd, campus.build_life_years)

    def contracted_mw(self, campus: Campus) -> Series:
        name, peaks_mw = (
            Decision.POWER_BLOCKS if campus.block_mw else "contract_mw",
            self._peaks_mw(campus, campus.pue),
        )
        return self._least.installed(
            name, peaks_mw, campus.contracted_mw, campus.lead_time_months, campus.block_mw
        )

    def _add_contract(self, campus: Campus) -> None:
        """Energy is paid for on at least a share of the MW contracted, which cover the peak."""
        contracted = self.contracts_mw[campus.id] = self.contracted_mw(campus)
        for tree_node, usage in self._usages.items():
            taken_mw = campus.pue * usage.mean_it_mw(campus.id)
            untaken_mw = campus.take_or_pay_fraction * contracted[tree_node] - taken_mw
            usd = (
                prices.HOURS_PER_YEAR
                * usage.scenario.index.campuses[campus.id].energy_usd_per_mwh
                * fmean(campus.energy_hourly or [1])
            )
            self._ledger.pay(tree_node, "take_or_pay", usd * self._least.highest("untaken_mw", 0, untaken_mw))

    def _charge_work(self, usage: Usage) -> None:
        pay = partial(self._ledger.pay, usage.tree_node)
        for campus, draws in usage.draws.items():
            for load, it_mw, *_ in draws:
                if isinstance(load, Load) and campus in load.usd_per_year_at:
                    pay("placement", load.usd_per_year_at[campus] * it_mw / load.it_mw)
        for right, parts in usage.bursts.items():
            for transfer, _, _, gbps in parts:
                pay("bursts", prices.burst_usd_per_gbps(right, transfer) * gbps)

    def _charge_sites(self, usage: Usage) -> None:
        """A campus that has hosted anything pays nothing for ending hops."""
        for node, ends_here in usage.hop_ends.items():
            row, exempt = usage.scenario.index.nodes[node], 0
            if isinstance(row, Campus):
                so_far = self._least.horizon.so_far(usage.tree_node)
                exempt = int(row.already_open) + total(
                    self._usages[each].surely_hosts(node) for each in so_far
                )
            charged = self._least.highest("site_charged", 0, ends_here - exempt)
            self._ledger.pay(usage.tree_node, "sites", row.site_usd_per_year * charged)

    def _add_gpus(self, accelerator: Accelerator) -> None:
        """Buys the GPUs. The total owned is those used in the day's first slice, plus those idle then."""
        name, installed = accelerator.id, 0
        in_all = {tree_node: [views[0].gpus_in_all(name)] for tree_node, views in self._slices.items()}
        used_at = {
            c
            for each in self._usages.values()
            for c, draws in each.draws.items()
            for d in draws
            if d.accelerator == name
        }
        for campus in self._least.horizon.scenario.campuses:
            if campus.installed_gpus.get(name) or campus.id in used_at:
                used = {
                    m: [each.gpus_of(name, campus.id) for each in views] for m, views in self._slices.items()
                }
                owned = self.gpus[name, campus.id] = self._least.gpus(accelerator, campus, used)
                installed += campus.installed_gpus.get(name, 0)
                for tree_node, gpus in owned.items():
                    self._usages[tree_node].owned_gpus[campus.id][name] = gpus
                    if gpus is not used[tree_node][0]:
                        in_all[tree_node].append(gpus - used[tree_node][0])
        totals = {tree_node: total(terms) for tree_node, terms in in_all.items()}
        price = partial(prices.gpu_capex_usd, name)
        self._ledger.buy("accelerators", totals, installed, price, accelerator.life_years)


def charge_breach(least: Arithmetic, usage: Usage, rule: limits.Inequality, excesses: Sequence[Expr]) -> Expr:
    """Charges a priced rule for its excess in the worst slice of the day, and gives that cost."""
    breach = least.highest("breach", 0, *(each / rule.scale for each in excesses))
    usd = (rule.usd_per_unit or 0) * rule.scale * breach
    least.ledger.pay(usage.tree_node, "rules", usd)
    return usd
