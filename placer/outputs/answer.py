"""The answer in a few sentences, and the headline figures."""

from collections import Counter
from collections.abc import Callable, Iterator
from math import ceil, isclose
from typing import NamedTuple

from placer.outputs import questions
from placer.outputs.orders import NAMES
from placer.plan.model import WITH_A_PLAN, Plan
from placer.plan.rows import Cost, Placement
from placer.plan.slices import State, grouped
from placer.plan.totals import fleet_at, fleet_of, mean_it_mw
from placer.wording import amount, counted, in_series, listed, number, percent, span, unit_price, usd

MOST_WORKLOADS = 6
MOST_CAMPUSES = 10

_VERDICTS = {
    "optimal": "Optimal, within the gap asked for",
    "feasible": "Feasible, not proven within the gap asked for",
    "infeasible": "Infeasible",
    "no_plan": "No plan found",
}
_WORKLOADS = {
    "train": "training job",
    "decode": "inference service",
    "load": "load",
    "preemptible": "preemptible workload",
}


class Hosting(NamedTuple):
    workload: str | None
    """None stands for all the smaller workloads together."""
    campuses: str
    workloads: int = 1


class KeyFigure(NamedTuple):
    label: str
    value: str
    note: str


def verdict(plan: Plan) -> str:
    asked = (
        "" if plan.gap_asked is None or plan.status not in WITH_A_PLAN else f" ({percent(plan.gap_asked)})"
    )
    return _VERDICTS[plan.status] + asked + (" (interrupted)" if plan.interrupted else "")


def lead(state: State) -> str:
    """The answer in one or two sentences."""
    if words := questions.opening(state.whole):
        return words
    if state.whole.status == "infeasible":
        return "No plan meets every limit of this scenario."
    if state.whole.status == "no_plan":
        return "The search ended before it found a plan. That does not prove that none exists."
    return _placement(state.whole, state)


def places(state: State) -> list[Hosting]:
    """Where all work runs, with the largest first."""

    def largest_first(rows: list[Placement], key: Callable[[Placement], str]) -> dict[str, list[Placement]]:
        return dict(sorted(grouped(rows, key).items(), key=lambda each: -mean_it_mw(state.plan, each[1])))

    def campuses(rows: list[Placement]) -> str:
        return listed(list(largest_first(rows, lambda row: row.campus)), MOST_CAMPUSES)

    workloads = list(largest_first(list(state.plan.placements), lambda row: row.workload).items())
    named = workloads if len(workloads) <= MOST_WORKLOADS else workloads[: MOST_WORKLOADS - 1]
    found = [Hosting(name, campuses(rows)) for name, rows in named]
    if rest := [row for _, rows in workloads[len(named) :] for row in rows]:
        found.append(Hosting(None, campuses(rest), len(workloads) - len(named)))
    return found


def sentences(state: State) -> list[str]:
    """What follows the lead, the places and the worst failures."""
    plan = state.whole
    if plan.status not in WITH_A_PLAN:
        return list(_refusal(plan))
    return [
        part
        for part in (_proof(plan), _yield(state), _training(state), _network(state), _first_order(plan))
        if part
    ]


def warnings(plan: Plan) -> list[str]:
    """Without those about a job on an accelerator that it does not take."""
    taken = tuple(
        f"training.{run.id} on {run.accelerator or ''}" + ":" * bool(run.accelerator) for run in plan.training
    )
    options = tuple(f"training.{run.id} on " for run in plan.training)
    return [each for each in plan.warnings if each.startswith(taken) or not each.startswith(options)]


def total_cost(plan: Plan, cost: Cost) -> str:
    if cost.present_value_usd is None or not plan.periods:
        return f"{usd(cost.total_usd_per_year)} a year"
    kind = f"{_objective(plan)} " if plan.futures else ""
    return (
        f"{usd(cost.present_value_usd)} in {kind}present value, {span([row.period for row in plan.periods])}"
    )


def capital(plan: Plan) -> str | None:
    if not (plan.cost and plan.cost.capex_usd):
        return None
    return f"{usd(plan.cost.capex_usd)} of {'expected ' * bool(plan.futures)}capital"


def saving(cost: Cost) -> str | None:
    if cost.present_value_usd is not None and cost.bound_present_value_usd is not None:
        return usd(max(cost.present_value_usd - cost.bound_present_value_usd, 0))
    if cost.bound_usd_per_year is not None:
        return f"{usd(max(cost.total_usd_per_year - cost.bound_usd_per_year, 0))} a year"
    return None


def committed_things(cost: Cost) -> str:
    """What `committed` pays for."""
    if not cost.items.get("buildings"):
        return "GPUs"
    return "GPUs and buildings" if cost.items.get("accelerators") else "buildings"


def gap_base(cost: Cost) -> str:
    """What the gap is a share of."""
    if not cost.committed_usd_per_year:
        return "the total"
    return f"the {usd(_decided_usd(cost))} beyond the {committed_things(cost)} that any plan needs"


def _decided_usd(cost: Cost) -> float:
    if cost.present_value_usd is not None and cost.bound_present_value_usd is not None:
        return cost.present_value_usd - (cost.committed_present_value_usd or 0)
    return cost.total_usd_per_year - (cost.committed_usd_per_year or 0)


def _objective(plan: Plan) -> str:
    expected_usd = sum(future.probability * future.present_value_usd for future in plan.futures)
    stated_usd = plan.cost.present_value_usd if plan.cost else None
    return "expected" if isclose(stated_usd or 0, expected_usd, rel_tol=1e-9) else "worst-case"


def _refusal(plan: Plan) -> Iterator[str]:
    findings = grouped(plan.diagnosis if plan.status == "infeasible" else (), lambda row: row.limit)
    subjects = {limit: [row.subject for row in rows] for limit, rows in findings.items()}
    if limits := [f"{limit} ({listed(list(dict.fromkeys(ids)), most=3)})" for limit, ids in subjects.items()]:
        yield f"In the way: {in_series(limits)}."
    if ways := {row.way for row in plan.diagnosis if row.way is not None and row.changes}:
        yield f"{counted(len(ways), 'way')} out gave a checked plan."


def _placement(plan: Plan, final: State) -> str:
    state, cost = final.plan, ""
    if plan.cost:
        cost = f" It costs {', and takes '.join(filter(None, (total_cost(plan, plan.cost), capital(plan))))}."
    counts = {
        noun: len({row.workload for row in state.placements if row.stage == stage})
        for stage, noun in _WORKLOADS.items()
    }
    running = in_series([counted(count, noun) for noun, count in counts.items() if count])
    if not running:
        flows = {row.workload for row in state.circuits}
        carried = f"carries {counted(len(flows), 'flow')} and " if flows else ""
        return f"The plan {carried}places no workload{final.in_words}.{cost}"
    campuses = counted(len((final.scenario or state).campuses), "campus", "campuses")
    hosts = len({row.campus for row in state.placements})
    return f"The plan runs {running} on {hosts} of {campuses}{final.in_words}.{cost}"


def _yield(state: State) -> str | None:
    """The dearest run and the dearest service. The sections have the rest."""
    runs = sorted((run for run in state.plan.training if run.days), key=lambda run: -(run.run_usd or 0))
    services = sorted(state.plan.services, key=lambda row: -row.usd_per_year)
    parts = [f"run of {run.id} takes {number(run.days)} days and {usd(run.run_usd)}" for run in runs[:1]]
    parts += [
        f"million tokens of {row.id} cost {unit_price(row.usd_per_million_tokens)}" for row in services[:1]
    ]
    return " ".join(f"A {part}." for part in parts)


def _training(state: State) -> str | None:
    split = [run for run in state.plan.training if len(run.campuses) > 1]
    if not split:
        return None
    one = len(split) == 1
    runs = f"Split, {split[0].id} runs at" if one else f"{len(split)} split jobs run at no less than"
    worst = min(run.worst_efficiency for run in split)
    cut = f"and {percent(worst)} after any cut that the policy covers" if worst else None
    speed = f"{percent(min(run.efficiency for run in split))} of one campus's speed"
    return f"{runs} {speed}, {cut or 'but a single cut can stop ' + ('it' if one else 'one')}."


def _network(final: State) -> str:
    hops = final.plan.hops
    if not hops:
        return "No fiber is lit and no wavelength is leased."
    lit = sum(hop.wavelengths for hop in hops if not hop.lease)
    leased = sum(hop.wavelengths for hop in hops if hop.lease)
    pair_km = sum((hop.fiber_pairs or 0) * hop.length_km for hop in hops)
    counts = {
        f"lights {counted(lit, 'wavelength')} on {number(pair_km)} pair-km of fiber": lit,
        f"leases {counted(leased, 'wavelength')}": leased,
    }
    parts = [words for words, count in counts.items() if count] or ["lights no wavelength"]
    assumed = sum(bool(hop.assumed_km) for hop in hops)
    share = "All" if assumed == len(hops) else assumed
    caveat = f" {share} of the hops would use routes that are only assumed." * bool(assumed)
    return f"The network has {counted(len(hops), 'hop')}, and {in_series(parts)}.{caveat}"


def _first_order(plan: Plan) -> str | None:
    orders = [order for order in plan.orders if order.future is None]
    if not any(order.lead_time_months for order in orders):
        return None
    first = min(orders, key=lambda order: (order.order_by or "", -order.lead_time_months))
    alike = [
        row for row in orders if (row.order_by, row.slack_months) == (first.order_by, first.slack_months)
    ]
    kinds = in_series(list(dict.fromkeys(NAMES[order.kind] for order in alike)))
    months = amount(ceil(first.lead_time_months), "months")
    when = f"by the start of {first.order_by}" if first.order_by else f"{months} before service"
    return f"The first orders, for {kinds}, are due {when}."


def _proof(plan: Plan) -> str:
    if not (plan.cost and (most := saving(plan.cost))):
        return "There is no bound on what another plan could save."
    if plan.gap == 0:
        return "No other plan costs less."
    gap = "" if plan.gap is None else f" That is the gap: {percent(plan.gap)} of {gap_base(plan.cost)}."
    return f"No other plan can save more than {most}.{gap}"


def figures(final: State) -> list[KeyFigure]:
    plan = final.whole
    if plan.status not in WITH_A_PLAN:
        return []
    state, when = final.plan, "" if final.when.period is None else f", {final.when.period}"
    found = list(_money(plan))
    if state.placements:
        offered = [row.offered_mw for row in state.campuses if row.offered_mw is not None]
        drawn = number(sum(row.power_mw for row in state.campuses))
        found.append(
            KeyFigure(
                f"Power{when}", f"{drawn} MW", f"of {number(sum(offered))} MW on offer" if offered else ""
            )
        )
    if fleet := fleet_of(state):
        found.append(KeyFigure(f"GPUs{when}", number(fleet.total()), _fleet_note(state, fleet)))
    if plan.gap is not None:
        base = f"of {usd(_decided_usd(plan.cost))}" if plan.cost else ""
        found.append(KeyFigure("Proven gap", percent(plan.gap), base))
    return found


def _fleet_note(state: Plan, fleet: Counter[str]) -> str:
    if len(fleet) > 1:
        return listed([name for name, _ in fleet.most_common()], most=3)
    hosts = sum(bool(fleet_at(state, use.id)) for use in state.campuses)
    return f"{next(iter(fleet))} on {counted(hosts, 'campus', 'campuses')}".strip()


def by_accelerator(fleet: Counter[str]) -> str:
    return ", ".join(f"{gpus:,} {name}".strip() for name, gpus in fleet.most_common())


def _money(plan: Plan) -> Iterator[KeyFigure]:
    cost = plan.cost
    if cost is None:
        return
    years, note = 1.0, "a year"
    if plan.periods and cost.present_value_usd:
        # The yearly figures are then level amounts, all in one ratio to their present values.
        years = cost.present_value_usd / (cost.total_usd_per_year or 1)
        note = f"{_objective(plan)} present value" if plan.futures else "present value"
    periods = f", {span([row.period for row in plan.periods])}" if plan.periods else ""
    yield KeyFigure(f"Total cost{periods}", usd(years * cost.total_usd_per_year), note)
    if cost.capex_usd:
        how = (
            "paid once" if not plan.periods else "expected, undiscounted" if plan.futures else "undiscounted"
        )
        yield KeyFigure(f"Capital{periods}", usd(cost.capex_usd), how)
    if cost.committed_usd_per_year:
        decided_usd = cost.total_usd_per_year - cost.committed_usd_per_year
        yield KeyFigure(
            "What the plan decides" if cost.items.get("buildings") else "Without committed GPUs",
            usd(years * decided_usd),
            note,
        )
    if cost.network_usd_per_year:
        # Whatever the objective, a plan states its network's expected cost.
        yield KeyFigure(
            "Network", usd(years * cost.network_usd_per_year), note.replace("worst-case", "expected")
        )
