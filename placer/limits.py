"""The linear limits, each written once as `used <= most` over a plan's quantities.

Over a model's expressions a limit is a constraint, with a slack it is a diagnosis, with a dual it is a shadow
price, and over the checker's numbers it is a test. A user's rule is one more limit.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, TypeAlias, TypeVar

from placer.prices import HOURS_PER_YEAR
from placer.scenario.model import Scenario
from placer.scenario.rules import FILTERS, OF_THE_NETWORK, Quantity, Rule, Term
from placer.scenario.settings import Economics, Policy
from placer.scenario.sites import BurstRight, Campus, Lease, Route, Zone
from placer.scenario.timeline import TreeNode

Value: TypeAlias = Any
"""A number, or a linear expression of a model."""
WorkloadIds: TypeAlias = tuple[str, ...] | None
"""None stands for all."""

SCALES = {"USD": 1e6, "m3": 1e4, "tonnes": 1e3, "GPUs": 1e3, "m2": 100, "Gb/s": 100, "pair-km": 100}
"""By unit: an amount that matters about as much as 1 MW. A solver's tolerances are absolute."""
AT_THE_METER = ("power_mw", "carbon_tonnes")
"""The quantities that grow with all that draws power, optics and idle GPUs too."""
WHOLE_UNITS = ("pairs", "racks", "wavelengths", "campuses", "routes")


class Part(NamedTuple):
    """Some of what workloads run. None stands for all."""

    stages: tuple[str, ...] | None = None
    accelerators: tuple[str, ...] | None = None

    def has(self, stage: str | None, accelerator: str | None) -> bool:
        return stage in (self.stages or [stage]) and accelerator in (self.accelerators or [accelerator])


ANY_PART = Part()


class Quantities(Protocol):
    """What a plan has in one period of one future."""

    scenario: Scenario

    def hosts_any(self, campus: str, workloads: WorkloadIds) -> Value:
        """1 if any of them runs there, and else 0."""

    def workload_mw(self, campus: str, workloads: WorkloadIds = None, part: Part = ANY_PART) -> Value: ...

    def workload_gpus(self, campus: str, workloads: WorkloadIds = None, part: Part = ANY_PART) -> Value: ...

    def peak_it_mw(self, campus: str) -> Value:
        """With the optics that end there."""

    def mean_it_mw(self, campus: str) -> Value: ...

    def open_campuses(self) -> Value: ...

    def used_campuses(self) -> Value | None:
        """That host `policy.min_hosted_it_mw`. None while nothing runs."""

    def capital_usd(self) -> Value:
        """Spent in this period."""

    def is_lit(self, route: str) -> Value: ...

    def pairs(self, route: str) -> Value: ...

    def racks(self, route: str) -> Value:
        """At one of its in-line sites."""

    def wavelengths(self, lease: str) -> Value: ...

    def burst_gbps(self, right: str) -> Value: ...


View = TypeVar("View", bound=Quantities)
Use: TypeAlias = Callable[[Quantities, Any], Value]
"""It gives None where the limit does not apply."""


@dataclass(frozen=True)
class Limit:
    """A field that bounds something, in each row of a table or in a section."""

    name: str
    table: str
    field: str
    unit: str
    sentence: str
    """Up to the amount used, with `{}` for the row's id."""
    used: Use
    sign: int
    """1 where the field is the most, and -1 where it is the least."""


LIMITS: list[Limit] = []


def limit(
    path: str, unit: str, sentence: str, *, sign: int = 1, name: str | None = None
) -> Callable[[Use], Use]:
    """Declares the function as what a plan uses of the field at `path`. The limit takes its name."""

    def declare(used: Use) -> Use:
        table, field = path.split(".")
        LIMITS.append(Limit(name or used.__name__, table, field, unit, sentence, used, sign))
        return used

    return declare


@limit("campuses.power_mw", "MW", "Campus {} draws")
def power(plan: Quantities, campus: Campus) -> Value:
    return campus.pue * plan.peak_it_mw(campus.id)


@limit("zones.power_mw", "MW", "The campuses in zone {} draw")
def zone_power(plan: Quantities, zone: Zone) -> Value:
    return sum(power(plan, campus) for campus in plan.scenario.campuses if zone.id in campus.zones)


@limit("campuses.water_m3_per_year", "m3", "In a year, the water that campus {} uses is")
def water(plan: Quantities, campus: Campus) -> Value:
    # A litre for each kWh is a cubic metre for each MWh.
    return (campus.water_l_per_kwh or 0) * HOURS_PER_YEAR * plan.mean_it_mw(campus.id)


@limit("campuses.floor_m2", "m2", "The workloads at campus {} take")
def floor_space(plan: Quantities, campus: Campus) -> Value:
    return (campus.floor_m2_per_it_mw or 0) * plan.workload_mw(campus.id)


@limit("policy.carbon_cap_tonnes_per_year", "tonnes", "In a year, the campuses emit")
def carbon_cap(plan: Quantities, _: Policy) -> Value:
    return sum(carbon_tonnes(plan, campus) for campus in plan.scenario.campuses)


def carbon_tonnes(plan: Quantities, campus: Campus) -> Value:
    return campus.pue * HOURS_PER_YEAR * (campus.carbon_kg_per_mwh or 0) / 1000 * plan.mean_it_mw(campus.id)


@limit("economics.capital_budget_usd", "USD", "The plan spends")
def capital_budget(plan: Quantities, _: Economics) -> Value:
    return plan.capital_usd()


@limit("policy.max_campuses", "campuses", "The plan has open")
def max_open_campuses(plan: Quantities, _: Policy) -> Value:
    return plan.open_campuses()


@limit("policy.min_campuses", "campuses", "The plan has min_hosted_it_mw of workloads or more on", sign=-1)
def min_used_campuses(plan: Quantities, _: Policy) -> Value | None:
    return plan.used_campuses()


@limit("routes.fiber_pairs", "pairs", "The hops on route {} take")
def fiber_pairs(plan: Quantities, route: Route) -> Value:
    return plan.pairs(route.id)


@limit("routes.hut_racks", "racks", "At an in-line site of route {}, the hops take")
def hut_racks(plan: Quantities, route: Route) -> Value:
    return plan.racks(route.id)


@limit("leases.max_count", "wavelengths", "From lease {}, the plan takes")
def lease_count(plan: Quantities, lease: Lease) -> Value:
    return plan.wavelengths(lease.id)


@limit("burst_rights.max_gbps", "Gb/s", "From burst right {}, the plan takes")
def burst_right(plan: Quantities, right: BurstRight) -> Value:
    return plan.burst_gbps(right.id)


@limit("rules.at_least", "units", "Rule {} comes to", sign=-1, name="rule")
@limit("rules.at_most", "units", "Rule {} comes to", name="rule")
def rule_value(plan: Quantities, rule: Rule) -> Value:
    return sum(factor * summand.of(plan) for summand, factor in summands(plan.scenario, rule).items())


class Summand(NamedTuple):
    """One quantity of one campus, route or lease."""

    quantity: Quantity
    subject: str
    workloads: WorkloadIds = None
    part: Part = ANY_PART

    @property
    def is_of_the_network(self) -> bool:
        return FILTERS[self.quantity] == OF_THE_NETWORK

    def of(self, plan: Quantities) -> Value:
        index, subject = plan.scenario.index, self.subject
        match self.quantity:
            case "hosts":
                return plan.hosts_any(subject, self.workloads)
            case "it_mw":
                return plan.workload_mw(subject, self.workloads, self.part)
            case "gpus":
                return plan.workload_gpus(subject, self.workloads, self.part)
            case "power_mw":
                return power(plan, index.campuses[subject])
            case "carbon_tonnes":
                return carbon_tonnes(plan, index.campuses[subject])
            case "lit_routes":
                return plan.is_lit(subject)
            case "pair_km":
                return index.routes[subject].length_km * plan.pairs(subject)
            case "leased_gbps":
                return index.leases[subject].gbps * plan.wavelengths(subject)


def summands(scenario: Scenario, rule: Rule) -> dict[Summand, float]:
    """A rule's terms, each with its net factor."""
    factors: dict[Summand, float] = defaultdict(float)
    for term in rule.terms:
        part = Part(term.stages, term.accelerators)
        for subject in subjects(scenario, term):
            factors[Summand(term.quantity, subject, term.workloads, part)] += term.factor
    return {summand: factor for summand, factor in factors.items() if factor}


def subjects(scenario: Scenario, term: Term) -> list[str]:
    """The campuses, routes or leases that pass a term's filters."""

    def passes(wanted: Collection[str] | None, *had: str | None) -> bool:
        return wanted is None or any(each in wanted for each in had)

    def providers(lease: Lease) -> list[str | None]:
        routes = scenario.index.routes
        return [lease.provider] if lease.provider else [routes[each].provider for each in lease.routes]

    if term.quantity == "leased_gbps":
        leases = (each for each in scenario.leases if passes(term.routes, *each.routes))
        return [each.id for each in leases if passes(term.providers, *providers(each))]
    if FILTERS[term.quantity] == OF_THE_NETWORK:
        routes = (each for each in scenario.routes if passes(term.routes, each.id))
        return [each.id for each in routes if passes(term.providers, each.provider)]
    campuses = (each for each in scenario.campuses if passes(term.campuses, each.id))
    return [each.id for each in campuses if passes(term.tags, *each.tags)]


class Inequality(NamedTuple):
    """A limit, as one row sets it."""

    limit: Limit
    subject: str
    row: Any
    allowed: float

    @property
    def key(self) -> tuple[str, str]:
        return self.limit.name, self.subject

    @property
    def side(self) -> tuple[str, str, int]:
        """A rule's `at_most` and `at_least` have one key, and a side each."""
        return *self.key, self.limit.sign

    @property
    def unit(self) -> str:
        return self.row.unit if isinstance(self.row, Rule) else self.limit.unit

    @property
    def scale(self) -> float:
        factors = [abs(term.factor) for term in self.row.terms] if isinstance(self.row, Rule) else []
        return SCALES.get(self.unit, 1) * (max(factors, default=1) or 1)

    @property
    def usd_per_unit(self) -> float | None:
        """The yearly price at which it may be broken, if it may."""
        return self.row.usd_per_unit_year if isinstance(self.row, Rule) else None

    def used(self, plan: Quantities) -> Value:
        return self.limit.used(plan, self.row)

    def excess(self, plan: Quantities) -> Value:
        """Positive where it is broken."""
        used = self.used(plan)
        return 0 if used is None else used - self.allowed if self.limit.sign > 0 else self.allowed - used


def rows_of(scenario: Scenario, part: str) -> dict[str, Any]:
    """A table by id; a section is one row, under its own name."""
    rows = getattr(scenario, part)
    return {row.id: row for row in rows} if isinstance(rows, tuple) else {part: rows}


def holds_in(tree_node: TreeNode, row: object) -> bool:
    return not (isinstance(row, Rule) and row.periods and tree_node.period not in row.periods)


def during(row: object, slices: Sequence[View]) -> Sequence[View]:
    """Of a plan's quantities in each slice of the day, those in which a row's limit holds."""
    if not (isinstance(row, Rule) and row.slices):
        return slices
    return [view for view, hour in zip(slices, slices[0].scenario.day, strict=True) if hour in row.slices]


def inequalities(tree_node: TreeNode) -> list[Inequality]:
    return [
        Inequality(each, subject, row, allowed)
        for each in LIMITS
        for subject, row in rows_of(tree_node.scenario, each.table).items()
        if (allowed := getattr(row, each.field)) is not None and holds_in(tree_node, row)
    ]


def rule_sides(tree_node: TreeNode) -> Iterator[tuple[Inequality, dict[Summand, float]]]:
    """Each side of each rule, with factors by which a summand counts against it."""
    for each in inequalities(tree_node) if tree_node.scenario.rules else ():
        if isinstance(each.row, Rule):
            factors = summands(tree_node.scenario, each.row)
            yield each, {summand: each.limit.sign * factor for summand, factor in factors.items()}
