"""The sections that the summary, the report and a notebook all show, each for one period of one future.

To show a new field, add a line to its row. To show a new list, add a function to `SECTIONS`.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping

from placer.outputs import drill, fleets, orders, questions, spending
from placer.outputs.answer import committed_things
from placer.outputs.blocks import MOST_ROWS, Cell, CellBar, Grid, Grids, Row
from placer.outputs.pictures import palette
from placer.outputs.pictures.ground import Ink, inks_of
from placer.physics.fleet import rollouts_id
from placer.plan.fixes import fixes_of
from placer.plan.model import WITH_A_PLAN, Plan
from placer.plan.rows import CampusUse, Finding, FutureCost, Hop, Placement, RuleValue, Serving, TrainingRun
from placer.plan.slices import State, grouped
from placer.plan.totals import fleet_at, mean_it_mw, peak_gpus, peak_it_mw, peak_requests_per_s
from placer.wording import (
    MISSING,
    SAME_USD,
    amount,
    counted,
    currency,
    listed,
    number,
    percent,
    significant,
    usd,
    whole_money,
)

MOST_PERIODS = 20
LEAST_GROWTH = 0.01
"""A smaller share is not marked as growth."""
FULL_SHARE = 0.995
"""Of the power on offer. Whole GPUs seldom use the last of it."""

_ADDED = {
    "building": "IT MW of buildings",
    "gpus": "GPUs",
    "power": "MW under contract",
    "wavelength": "leased wavelengths",
    "mofn": "MOFN wavelengths",
    "burst_right": "Gb/s of burst rights",
    "optics": "transceivers",
}


def diagnosis(state: State) -> Grids:
    if rows := [_finding_row(finding) for finding in state.whole.diagnosis]:
        about = "Each limit that blocks a plan, in the scenario's own ids and units."
        yield Grid("What stands in the way", rows, about)
    ways: list[Row] = [
        {
            "Way": str(fix.way) if fix.option == 1 else "or",
            # One option to a line, so that they can be copied as they are.
            "Add to the command": Cell(" \\\n".join(fix.set_options), style="command"),
        }
        for fix in fixes_of(state.whole)
    ]
    if ways:
        yield Grid("Ways out: each of these gave a checked plan", ways)


def _finding_row(finding: Finding) -> Row:
    short = MISSING if finding.shortfall is None else f"{significant(finding.shortfall)} {finding.unit or ''}"
    return {
        "Limit": Cell(finding.limit, style="tag alert"),
        "Subject": finding.subject,
        ">Short by": usd(finding.shortfall) if finding.unit == "USD" else short.strip(),
        "Why": Cell(finding.message, "\n".join(f"Or: {other.message}" for other in finding.alternatives)),
        "+>Way": None if finding.way is None else str(finding.way),
    }


def periods(state: State) -> Grids:
    if not state.whole.periods:
        return
    future, timeline = state.when.future, [each.plan for each in state.timeline]
    which = ", in the likeliest future" if future == state.likeliest_future else ""
    yield Grid(
        f"Period by period{which} ({future})" if future else "Period by period",
        [_period_row(plan) for plan in timeline],
        "Cost a year counts capital as an annuity. Capital is what is spent in the period.",
        most=MOST_PERIODS,
    )
    changes = [
        {"Period": str(plan.periods[0].period), "Changes": "; ".join(_changes(before, plan)) or "nothing"}
        for before, plan in zip((None, *timeline), timeline, strict=False)
    ]
    yield Grid("What changes", changes, most=MOST_PERIODS)
    if rows := [_future_row(each) for each in state.whole.futures]:
        yield Grid("Futures, and the regret in each: what knowing it from the start would have saved", rows)


def _period_row(plan: Plan) -> Row:
    cost = plan.periods[0]
    opened = {campus.id for campus in plan.campuses if campus.open} | {row.campus for row in plan.placements}
    return {
        "Period": str(cost.period),
        ">Cost a year": usd(cost.total_usd_per_year),
        ">Capital": usd(cost.capital_usd if cost.capex_usd is None else cost.capex_usd),
        ">Campuses open": str(len(opened)),
        ">MW": number(sum(campus.power_mw for campus in plan.campuses), 1),
        ">GPUs in use": number(peak_gpus(plan.placements)),
        ">Hops": str(len(plan.hops)),
        ">Tb/s lit": number(sum(hop.gbps for hop in plan.hops) / 1000, 1),
    }


def _changes(before: Plan | None, plan: Plan) -> Iterator[str]:
    ran, runs = ({row.workload for row in each.placements} if each else set() for each in (before, plan))
    names = {
        "starts" if before else "runs": runs - ran,
        "ends": ran - runs,
        "opens": {order.subject for order in plan.orders if order.kind == "campus"},
    }
    yield from (f"{verb} {listed(sorted(found), most=4)}" for verb, found in names.items() if found)
    if added := list(_added(plan)):
        yield f"adds {', '.join(added)}"
    if before and (dropped := list(_dropped(before, plan))):
        yield f"gives up {listed(dropped, most=3)}"


def _added(plan: Plan) -> Iterator[str]:
    for kind, unit in _ADDED.items():
        if quantity := sum(order.quantity for order in plan.orders if order.kind == kind):
            yield amount(quantity, unit)
    if pair_km := sum(row.quantity * row.length_km for row in plan.requirements if row.unit == "pairs"):
        yield f"{number(pair_km)} pair-km of fiber"


def _dropped(before: Plan, plan: Plan) -> Iterator[str]:
    had, has = (
        Counter(hop.lease for hop in each.hops if hop.lease for _ in range(hop.wavelengths))
        for each in (before, plan)
    )
    yield from (f"{count} x {lease}" for lease, count in (had - has).items())
    gbps = sum(burst.gbps for burst in before.bursts) - sum(burst.gbps for burst in plan.bursts)
    if gbps >= 1:
        yield amount(gbps, _ADDED["burst_right"])


def news(state: State) -> dict[str, str]:
    """What has started or grown since the period before, by its key on the map."""
    if not state.previous:
        return {}
    before, now = _sizes(state.previous.plan), _sizes(state.plan)
    return {
        key: f"+{amount(size - before[key][0], unit)}" if key in before else "new"
        for key, (size, unit) in now.items()
        if key not in before or size - before[key][0] >= max(LEAST_GROWTH * size, 1e-6)
    }


def _sizes(plan: Plan) -> dict[str, tuple[float, str]]:
    placed = grouped(plan.placements, lambda row: f"node:{row.campus}")
    placed |= grouped(plan.placements, lambda row: f"workload:{row.workload}")
    sizes = {key: (peak_it_mw(rows), "IT MW") for key, rows in placed.items()}
    return sizes | {f"hop:{hop.id}": (hop.wavelengths, "wavelengths") for hop in plan.hops}


def _future_row(future: FutureCost) -> Row:
    bound_usd = future.hindsight_bound_usd
    return {
        "Future": future.id,
        ">Probability": f"{future.probability * 100:.3g}%",
        ">Present value": usd(future.present_value_usd),
        ">With hindsight": usd(future.hindsight_present_value_usd),
        ">Regret": usd(future.regret_usd),
        ">At most": usd(None if bound_usd is None else max(0, future.present_value_usd - bound_usd)),
    }


def campuses(state: State) -> Grids:
    plan, inks = state.plan, inks_of(state.whole)
    hosted = grouped(sorted(plan.placements, key=lambda row: -row.it_mw), lambda row: row.campus)
    ranked = sorted(plan.campuses, key=lambda use: (-use.power_mw, -(use.offered_mw or 0)))
    used = [use for use in ranked if use.id in hosted]
    if not used:
        return
    most_mw = max(max(use.offered_mw or 0, use.power_mw) for use in ranked) or 1
    hosts = "Hosts (GPUs; a service's as prefill + decode)" if plan.serving else "Hosts (GPUs)"
    drawn, offered = sum(use.power_mw for use in ranked), counted(len(ranked), "campus", "campuses")
    running = {row.workload for row in plan.placements}
    colours = {ink.colour: ink.meaning for name, ink in inks.items() if name in running}
    yield Grid(
        f"Where things run{state.in_words}: {len(used)} of {offered}, {number(drawn, 1)} MW",
        [
            _campus_row(plan, use, hosted[use.id], inks, most_mw) | {hosts: _hosts(hosted[use.id])}
            for use in used
        ],
        "Power is the peak at the meter. A campus is full when the plan uses all that it offers."
        + " Each workload's GPUs are its most in the day, and its colour is its mean share." * bool(plan.day),
        most=15,
        legend=[*colours.items(), (palette.GRID, "On offer, unused")],
    )
    if unused := [_campus_row(plan, use, [], inks, most_mw) for use in ranked if use.id not in hosted]:
        yield Grid(f"{counted(len(unused), 'campus hosts', 'campuses host')} nothing", unused, most=0)


def _is_full(use: CampusUse) -> bool:
    return bool(use.offered_mw and use.power_mw >= FULL_SHARE * use.offered_mw)


def _campus_row(
    plan: Plan, use: CampusUse, here: list[Placement], inks: Mapping[str | None, Ink], most_mw: float
) -> dict[str, str | Cell | None]:
    span_mw = max(use.offered_mw or 0, use.power_mw)
    it_mw = {name: mean_it_mw(plan, [row for row in here if row.workload == name]) for name in inks}
    drawn = use.power_mw / (span_mw or 1) / (sum(it_mw.values()) or 1)
    parts = [(mw * drawn, inks[name].colour) for name, mw in it_mw.items() if mw]
    share = f"{use.power_mw / use.offered_mw:.0%}" if use.offered_mw else None
    return {
        "Campus": Cell(use.id, shows=f"node:{use.id}"),
        ">MW": number(use.power_mw, 1),
        ">Offered": number(use.offered_mw, 1),
        "+>Used": Cell("full", style="tag") if _is_full(use) else share,
        "+By workload": Cell("", bars=[CellBar(parts, span_mw / most_mw)]),
        "+>GPUs": number(gpus) if (gpus := fleet_at(plan, use.id).total()) or here else None,
    }


def _hosts(here: list[Placement]) -> Cell:
    sizes = [f"{name} ({_size(rows)})" for name, rows in grouped(here, lambda row: row.workload).items()]
    return Cell(listed(sizes, most=5), ", ".join(sizes[5:]))


def _size(stages: list[Placement]) -> str:
    gpus = {stage: peak_gpus(rows) for stage, rows in grouped(stages, lambda row: row.stage).items()}
    if "preemptible" in gpus:
        return f"up to {gpus['preemptible']:,}"
    if "load" in gpus:
        return f"{number(stages[0].it_mw, 1)} MW"
    return (
        f"{gpus['train']:,}" if "train" in gpus else f"{gpus.get('prefill', 0):,} + {gpus.get('decode', 0):,}"
    )


def training(state: State) -> Grids:
    if runs := spending.latest_runs(state):
        about = (
            "Efficiency is the best step time on one campus, over the step time as placed. A cut is one of "
            "the failures that the policy covers. Others may stop a job: see Failures."
        )
        yield Grid(f"Training{state.in_words}", [_job_row(run, state) for run in runs], about)
    yield from spending.runs(state)
    if split := [_goodput_row(run) for run in runs if len(run.campuses) > 1]:
        yield Grid("Goodput between campuses in Gb/s, chosen against the cost of idle GPUs", split)


def _job_row(run: TrainingRun, state: State) -> Row:
    how = " ".join(filter(None, (run.strategy, run.schedule)))
    over = f", {run.transport}" if run.transport else ""
    has_ended = run.period != state.when.period
    return {
        "Job": run.id if has_ended else Cell(run.id, shows=f"workload:{run.id}"),
        "Ended": str(run.period) if has_ended else None,
        "Strategy": f"{how} ({run.degrees_in_words}){over}",
        ">Campuses": str(len(run.campuses)),
        "+Where": ", ".join(run.campuses),
        ">Step s": number(run.step_s, 2),
        ">Efficiency": percent(run.efficiency),
        ">With stock Megatron": None if run.megatron_efficiency is None else percent(run.megatron_efficiency),
        ">After a cut": percent(run.worst_efficiency),
    }


def _goodput_row(run: TrainingRun) -> Row:
    return {
        "Job": run.id,
        ">Chosen": number(run.goodput_gbps),
        ">min_efficiency": percent(run.min_efficiency),
        ">Least that meets it": number(run.least_goodput_gbps),
        ">Least with no overlap": number(run.least_goodput_no_overlap_gbps),
    }


def inference(state: State) -> Grids:
    if services := grouped(state.plan.serving, lambda row: row.service):
        yield Grid(
            f"Inference{state.in_words}, with the worst-served users' times in ms",
            [_service_row(service, served) for service, served in services.items()],
            "TTFT is the time to the first token, and TPOT that for each later one."
            " Requests are at their peak.",
        )
    yield from spending.tokens(state)
    yield from fleets.weights(state)


def _service_row(service: str | None, served: list[Serving]) -> Row:
    requests = sum(row.requests_per_s for row in served)
    remote = sum(row.requests_per_s for row in served if row.prefill_campus != row.decode_campus)
    return {
        "Service": Cell(service, shows=f"workload:{service}") if service else "all",
        ">Requests/s": number(peak_requests_per_s(served)),
        ">Remote prefill": f"{remote / requests:.0%}" if requests else MISSING,
        ">User RTT": _worst(row.user_rtt_ms for row in served if row.demand != rollouts_id(service or "")),
        ">TTFT": _worst(row.ttft_ms for row in served),
        ">Tail TTFT": _worst(row.tail_ttft_ms for row in served),
        ">TPOT": _worst(row.tpot_ms for row in served),
    }


def _worst(times_ms: Iterable[float | None]) -> str:
    return number(max((ms for ms in times_ms if ms is not None), default=None), 1)


def network(state: State) -> Grids:
    plan, title = state.plan, f"What is lit{state.in_words}"
    if hops := sorted(plan.hops, key=lambda hop: -hop.gbps):
        yield Grid(
            f"{title}: {counted(len(hops), 'hop')} for {counted(len(plan.circuits), 'circuit')}",
            [_hop_row(hop) for hop in hops],
            "A hop carries traffic between two nodes, untouched in between. Its spectrum is over all its "
            "fiber pairs. What is reserved, and drawn hatched, can be lit with no new fiber or amplifiers.",
            notes=[f"In all: {_totals(plan)}."] if len(hops) > MOST_ROWS else [],
        )
    elif plan.status in WITH_A_PLAN:
        yield Grid(title, [], notes=["Nothing: no traffic leaves a campus."])


def _hop_row(hop: Hop) -> Row:
    fiber = "leased" if hop.lease else f"{hop.fiber_pairs}, {hop.line_system or 'none'}"
    bars = [
        CellBar(
            [(use.lit_ghz / (use.lit_ghz + use.reserved_ghz or 1), "var(--band)")],
            style=f"reserved band-{band}",
            caption=f"{band} {use.lit_ghz:,.0f}/{use.reserved_ghz:,.0f}",
        )
        for band, use in hop.spectrum.items()
    ]
    return {
        "Hop": Cell(f"{hop.from_} - {hop.to}", f"via {', '.join(hop.routes)}", f"hop:{hop.id}"),
        ">km": number(hop.length_km, 1),
        "Wavelengths": f"{hop.wavelengths} x {hop.lease or hop.optic}",
        "Pairs, line": f"{fiber}, switched" if hop.protection_routes else fiber,
        ">Tb/s": number(hop.gbps / 1000, 1),
        ">GHz lit/\nreserved": Cell("\n".join(bar.caption for bar in bars) or MISSING, bars=bars),
    }


def _totals(plan: Plan) -> str:
    waves = Counter(hop.optic or "leased" for hop in plan.hops for _ in range(hop.wavelengths))
    kinds = ", ".join(f"{count:,} x {optic}" for optic, count in waves.most_common())
    return f"{kinds}; {sum((hop.fiber_pairs or 0) * hop.length_km for hop in plan.hops):,.0f} pair-km"


def rules(state: State) -> Grids:
    if rows := [_rule_row(rule) for rule in state.plan.rules]:
        yield Grid(
            f"Your rules{state.in_words}", rows, "A rule's value is the sum of its terms.", most=len(rows)
        )


def _rule_row(rule: RuleValue) -> Row:
    def figure(value: float | None) -> str | None:
        return None if value is None else significant(round(value, 4) + 0, 10)

    room = min(
        math.inf if rule.at_most is None else rule.at_most - rule.value,
        math.inf if rule.at_least is None else rule.value - rule.at_least,
    )
    is_broken = (rule.usd_per_year or 0) >= SAME_USD or room < -1e-3
    return {
        "Rule": rule.id,
        ">Value": figure(rule.value),
        "Unit": rule.unit,
        ">At least": figure(rule.at_least),
        ">At most": figure(rule.at_most),
        ">Room": Cell("broken", style="tag alert")
        if is_broken
        else figure(max(room, 0) if room < math.inf else None),
        ">Costs a year": None if rule.usd_per_year is None else usd(rule.usd_per_year),
    }


def cost(state: State) -> Grids:
    if not (total := state.whole.cost):
        return
    items = sorted(total.items.items(), key=lambda item: -item[1])
    amounts = {item.replace("_", " "): usd for item, usd in items if round(usd)}
    amounts["Total"] = total.total_usd_per_year
    if total.committed_usd_per_year:
        amounts[f"Without committed {committed_things(total)}"] = (
            total.total_usd_per_year - total.committed_usd_per_year
        )
    level = ", as the level yearly amounts with the same present value" if state.whole.periods else ""
    rows = [{"Item": item, f">{currency().code} a year": whole_money(usd)} for item, usd in amounts.items()]
    yield Grid(f"Cost{level}", rows, most=len(rows))


SECTIONS: Mapping[str, Callable[[State], Grids]] = {
    "diagnosis": diagnosis,
    "answer": questions.section,
    "periods": periods,
    "power": campuses,
    "fleet": fleets.owned,
    "day": fleets.day,
    "training": training,
    "inference": inference,
    "network": network,
    "rules": rules,
    "failures": drill.worst_failures,
    "cost": cost,
    "cash": spending.cash,
    "orders": orders.longest_lead,
    "schedule": orders.first_to_sign,
    "bursts": orders.bursts,
}
"""In order, by their names in the report. It draws one with a template of that name, if there is one."""


def in_brief(state: State) -> list[Grid]:
    """Without those that are only for the report."""
    return [grid for grids in SECTIONS.values() for grid in grids(state) if grid.most]
