"""Placement and routing together by negotiated congestion, as in chip design (McMurchie and Ebeling).

Campuses and links may overflow, at a weight that grows for as long as they do (Morris's breakout). Each
workload in trouble then moves to where it adds least, with its circuits. A move takes a millisecond or so,
where one of a model takes a second. It knows only power, pairs and leases, and only the traffic of jobs,
whole loads and nodes. What it finds is a start for `Repacking`, which knows the rest.
"""

import itertools
import logging
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from placer.solver.mip.program import Program, Term
from placer.solver.search.incumbent import Search
from placer.solver.search.network.congestion import Congestion, reweighted
from placer.solver.search.network.links import Commodity, Routing
from placer.solver.search.network.loading import Floats, Held, Numbers
from placer.solver.search.placement.repacking import Homes
from placer.solver.search.placement.tenants import CampusSets, Talk, Tenant, list_talks, list_tenants
from placer.solver.search.tuning import Negotiating

log = logging.getLogger("placer.solve")

NOISE_MW = 1e-6


_Choice = tuple[Numbers, list[Commodity]]
"""Campuses, and a job's links between them."""


class _Stay(NamedTuple):
    """All that a tenant has at one place."""

    tenant: Tenant
    shares: Floats
    links: list[Commodity]
    talks: Mapping[Talk, list[Commodity]]
    held: Mapping[Commodity, Held]


class Negotiation:
    def __init__(self, search: Search, homes: Homes, seed: int = 0) -> None:
        self._search, self._horizon, self._random = search, search.horizon, np.random.default_rng(seed)
        inputs = self._horizon.inputs
        self._campuses = list(self._horizon.scenario.index.campuses)
        self._number = {campus: number for number, campus in enumerate(self._campuses)}
        self._all_mw = np.array([[each.it_mw(c) for c in self._campuses] for each in inputs.values()])
        self._most_mw = self._all_mw - np.minimum(Negotiating.SPARE_MW, Negotiating.SPARE * self._all_mw)
        self._used_mw, self._weights = np.zeros_like(self._most_mw), np.ones(len(self._campuses))
        self._tenants = list_tenants(self._horizon, self._number)
        self._whole = {each.name: each for each in self._tenants if each.is_whole}
        self._unit_mw = float(np.mean([each.it_mw.max() for each in self._whole.values()] or 1)) or 1
        self._talks = list_talks(self._horizon, self._whole)
        self._sets = CampusSets(search, self._number, self._all_mw)
        self._network: Congestion | None = None
        """From when the power first fits."""
        self.fits, self.has_moved, self._balance_from_s = False, False, 0.0
        at = {name: [self._number[campus] for campus in each] for (_, name), each in homes.items()}
        for tenant in self._tenants:
            tenant.shares = np.zeros(len(self._campuses))
        for tenant in (self._whole[name] for name in at if name in self._whole):
            if (links := self._sets.links_on(tenant, at[tenant.name])) is not None:
                self._enter(tenant, self._spread(tenant, np.array(at[tenant.name]), evenly=False), links)
        for tenant in self._tenants:
            if not tenant.shares.any():
                self._place(tenant)

    @cached_property
    def _talks_of(self) -> Mapping[str, list[Talk]]:
        found = defaultdict(list)
        for talk in self._talks:
            for end in dict.fromkeys(talk.ends):
                found[end].append(talk)
        return found

    @property
    def homes(self) -> Homes:
        return {
            (tree_node, name): self._in_order(tenant)
            for name, tenant in self._whole.items()
            for tree_node, it_mw in zip(self._horizon.tree_nodes, tenant.it_mw, strict=True)
            if it_mw and tenant.shares.any()
        }

    def _in_order(self, tenant: Tenant) -> tuple[str, ...]:
        """Its campuses, each linked to an earlier one."""
        campuses = list(self._shares_of(tenant.name))
        linked = campuses[:1]
        for campus in linked:
            ends = ((each.a, each.b) for each in tenant.links if campus in (each.a, each.b))
            linked += [end for pair in ends for end in pair if end not in linked]
        return tuple(dict.fromkeys((*linked, *campuses)))

    @property
    def routing(self) -> Routing:
        """Empty unless capacity is scarce enough to decide it."""
        return self._network.routing() if self._network and self._network.is_scarce else {}

    @property
    def _over(self) -> np.ndarray:
        return (self._used_mw > self._most_mw + NOISE_MW).any(axis=0)

    def _is_troubled(self, tenant: Tenant) -> bool:
        return tenant.shares[self._over].any() or bool(
            self._network and self._network.overfills(self._circuits(tenant))
        )

    def take_turn(self) -> None:
        clock = self._search.clock
        until_s = clock.work_s + Negotiating.TURN_S_A_CAMPUS * len(self._campuses)
        most_sweeps = Negotiating.SWEEPS_A_WORKLOAD * len(self._whole)
        for sweep in itertools.count(1):
            if sweep > most_sweeps / 2:
                self._most_mw = self._all_mw
            if not (self._over.any() or self._network):
                self._route_all()
            if network := self._network:
                network.reroute()
                if 0 < network.excess < Negotiating.NEARLY and clock.work_s >= self._balance_from_s:
                    began_s = clock.work_s
                    self._balance(network)
                    self._balance_from_s = clock.work_s + (clock.work_s - began_s)
                network.reweigh()
            self._weights = reweighted(self._weights, self._over)
            troubled = list(filter(self._is_troubled, self._tenants))
            self.fits = not troubled
            if self.fits or clock.work_s > until_s or sweep > most_sweeps:
                log.debug("%.1f s: %d sweeps leave %d in trouble", clock.elapsed_s, sweep, len(troubled))
                return
            for number in self._random.permutation(len(troubled)):
                if self._is_troubled(troubled[number]):
                    self._move(troubled[number])

    def _balance(self, network: Congestion) -> None:
        """The best shares and paths for the homes as they are, by one linear program."""
        jobs = [each for each in self._whole.values() if np.count_nonzero(each.shares) > 1]
        links = [link for each in self._whole.values() for link in each.links]
        pairs = {
            talk: {
                (a, b): Commodity(a, b, talk.gbps, talk.sla, talk.tree_nodes)
                for a, b in itertools.product(*map(self._shares_of, talk.ends))
            }
            for talk in self._talks
            if all(map(self._shares_of, talk.ends))
        }
        like = {link: [link] for link in links} | {
            circuit: [each for each in talk.circuits if (each.a, each.b) == (a, b)]
            for talk, circuits in pairs.items()
            for (a, b), circuit in circuits.items()
            if a != b
        }
        shares, routed_at = dict[tuple[str, str], int](), dict[Commodity, int]()

        def tie(program: Program, amounts: Mapping[Commodity, int]) -> None:
            routed_at.update(amounts)
            shares.update(self._add_shares(program, jobs))
            whole = [amounts[each] for each in links if each in amounts]
            program.equal(np.ones(len(whole)), (np.arange(len(whole)), whole, 1))
            for talk, circuits in pairs.items():
                columns = {
                    p: amounts[c] if c in amounts else program.columns([0])[0] for p, c in circuits.items()
                }
                for side, end in list(enumerate(talk.ends))[talk.to_each :]:
                    for node in self._shares_of(end):
                        share = None if talk.to_each else shares.get((end, node))
                        parts = [column for pair, column in columns.items() if pair[side] == node]
                        program.equal([share is None], (0, parts, 1), (0, share or 0, -(share is not None)))

        if not (found := network.fit(like, tie)):
            return
        mixed, values = found
        network.remove([*links, *(each for talk in self._talks for each in talk.circuits)])
        for job in jobs:
            own = np.array(
                [values[shares[job.name, c]] if (job.name, c) in shares else 0 for c in self._campuses]
            )
            self._enter(job, own / own.sum(), job.links)
        network.restore({link: mixed.get(link, {}) for link in links})
        for talk, circuits in pairs.items():
            routed = (each for each in circuits.values() if mixed.get(each))
            held = {replace(each, gbps=each.gbps * values[routed_at[each]]): mixed[each] for each in routed}
            talk.circuits = list(held)
            network.restore(held)

    def _add_shares(self, program: Program, jobs: Sequence[Tenant]) -> dict[tuple[str, str], int]:
        """Their columns, by job and campus, within the power. What spreads freely gives way at a price."""
        rows = np.arange(self._most_mw.size).reshape(self._most_mw.shape)
        soft_mw, moving_mw = (
            sum((np.outer(each.it_mw, each.shares) for each in tenants), np.zeros(rows.shape))
            for tenants in ([each for each in self._tenants if not each.is_whole], jobs)
        )
        price = np.ones(rows.shape) / self._unit_mw
        terms: list[Term] = [
            (rows, program.columns(Negotiating.GIVING_WAY * price, soft_mw), 1),
            (rows, program.columns(10 * price), 1),
        ]
        found: dict[tuple[str, str], int] = {}
        for job in jobs:
            hosts = np.flatnonzero(job.shares)
            columns = program.columns(np.zeros(len(hosts)), 1, min(job.least_share, 1 / len(hosts)))
            program.equal([1], (0, columns, 1))
            terms.append((rows[:, hosts], columns, -job.it_mw[:, None]))
            found |= {(job.name, self._campuses[c]): int(k) for c, k in zip(hosts, columns, strict=True)}
        program.at_least((self._used_mw - moving_mw - self._most_mw).ravel(), *terms)
        return found

    def _route_all(self) -> None:
        for talk in self._talks:
            talk.circuits = list(self._pair_up(talk))
        circuits = [each for talk in self._talks for each in talk.circuits]
        if circuits := circuits + [link for each in self._whole.values() for link in each.links]:
            self._network = Congestion(self._search.links, circuits, self._search.clock)

    def _shares_of(self, end: str) -> dict[str, float]:
        if end not in self._whole:
            return {end: 1}
        shares = self._whole[end].shares
        return {self._campuses[campus]: float(shares[campus]) for campus in np.flatnonzero(shares)}

    def _pair_up(self, talk: Talk) -> Iterator[Commodity]:
        """What a campus has of both ends needs no circuit. The north-west corner rule pairs up the rest."""
        sources, targets = map(self._shares_of, talk.ends)
        for a, b in sorted(itertools.product(sources, targets), key=lambda pair: pair[0] != pair[1]):
            share = sources[a] if talk.to_each else min(sources[a], targets[b])
            if not talk.to_each:
                sources[a], targets[b] = sources[a] - share, targets[b] - share
            if a != b and share > 1e-9:
                yield Commodity(a, b, share * talk.gbps, talk.sla, talk.tree_nodes)

    def _circuits(self, tenant: Tenant) -> list[Commodity]:
        return [*(each for talk in self._talks_of[tenant.name] for each in talk.circuits), *tenant.links]

    def _free(self, tenant: Tenant) -> Floats:
        return tenant.room(self._most_mw - self._used_mw)

    def _spread(self, tenant: Tenant, campuses: Numbers, evenly: bool = True) -> Floats:
        """Over the room that is free, or the roomiest last. The rest goes where overflow weighs least."""
        free, most = self._free(tenant)[campuses], tenant.room(self._all_mw)[campuses]
        least = tenant.least_share
        parts = np.maximum(free - least, 0)
        left = 1 - least * len(campuses)
        if not evenly:
            parts = _filled(left, parts, np.argsort(parts))
        elif self._network and parts.sum() > left and tenant.options and len(campuses) > 1:
            ports = np.minimum(parts, self._port_shares(tenant)[0][campuses])
            parts = ports + (parts - ports) * max(0, left - ports.sum()) / max((parts - ports).sum(), 1e-12)
        parts = least + parts * min(1, left / max(parts.sum(), 1e-12))
        parts += _filled(1 - parts.sum(), np.maximum(most - parts, 0), np.argsort(self._weights[campuses]))
        shares = np.zeros(len(self._campuses))
        parts = parts / parts.sum() if parts.any() else np.full(len(parts), 1 / len(parts))
        if tenant.pieces:
            # Rounding the running sum keeps each part between its own floor and ceiling.
            parts = np.diff(np.floor(np.cumsum(parts) * tenant.pieces + 0.5), prepend=0) / tenant.pieces
        shares[campuses] = parts
        return shares

    def _port_shares(self, tenant: Tenant) -> tuple[Floats, Floats]:
        """By campus: the share of a tenant whose traffic the links out of it have room for, and the cost
        of its all lacking room there."""
        assert self._network
        talks = [talk for talk in self._talks_of[tenant.name] if not talk.to_each]
        gbps = sum(talk.sla.weight * talk.gbps for talk in talks) + 1e-9
        surviving_gbps = sum(talk.sla.survive_fraction * talk.sla.weight * talk.gbps for talk in talks) + 1e-9
        room_gbps, after_failure_gbps, weights = self._network.room_at(self._campuses)
        shares = np.minimum(room_gbps / gbps, after_failure_gbps / surviving_gbps)
        for end in (end for talk in talks for end in talk.ends if end != tenant.name):
            for node, share in self._shares_of(end).items():
                if node in self._number:
                    shares[self._number[node]] += share / len(talks)
        return shares, weights * gbps / self._network.unit_gbps

    def _enter(self, tenant: Tenant, shares: Floats, links: list[Commodity]) -> None:
        self._used_mw += np.outer(tenant.it_mw, shares - tenant.shares)
        tenant.shares, tenant.links = shares, links
        for talk in self._talks_of[tenant.name] if self._network else ():
            talk.circuits = list(self._pair_up(talk))

    def _power_cost(self, tenant: Tenant, sets: Numbers) -> Floats:
        """The weight of what it would overflow, on each set of campuses. -1 pads a set."""
        free, most = np.append(self._free(tenant), 0), np.append(tenant.room(self._all_mw), 0)
        weights = np.append(self._weights, 0)
        sets = np.take_along_axis(sets, np.argsort(weights[sets], axis=1), axis=1)
        taken = np.maximum(free[sets], tenant.least_share * (sets >= 0))
        more = np.maximum(most[sets] - taken, 0)
        short = 1 - taken.sum(axis=1, keepdims=True)
        over = taken - free[sets] + np.clip(short - (np.cumsum(more, axis=1) - more), 0, more)
        return (over * weights[sets]).sum(axis=1) * tenant.it_mw.max() / self._unit_mw

    def _ranked(self, tenant: Tenant) -> Iterator[_Choice]:
        """Sets of campuses that have a layout, by their overflow and a guess at that of their traffic."""
        sets = self._sets.of(tenant)
        cost, sizes = self._power_cost(tenant, sets), (sets >= 0).sum(axis=1)
        if self._network:
            traffic = np.zeros(len(self._campuses) + 1)
            for talk in self._talks_of[tenant.name]:
                for end in (end for end in talk.ends if end != tenant.name):
                    for node, share in self._shares_of(end).items():
                        far = self._network.costs_from(node, share * talk.gbps, talk.sla, self._campuses)
                        traffic[:-1] += far
            free = np.append(self._free(tenant) + 1e-3, 0)[sets]
            cost += (traffic[sets] * free).sum(axis=1) / free.sum(axis=1)
            shares, shortage = self._port_shares(tenant)
            shares, shortage = np.append(shares, 0)[sets], np.append(shortage, 0)[sets]
            lacking = np.maximum(1 - np.minimum(shares, free + (sizes == 1)[:, None]).sum(axis=1), 0)
            cost += lacking * shortage.sum(axis=1) / sizes
        cost = (cost + Negotiating.A_CAMPUS * sizes) * self._random.uniform(1, Negotiating.NOISE, len(sets))
        self._search.clock.work_s += Negotiating.SET_S * len(sets)
        for number in np.argsort(cost)[: Negotiating.MOST_SETS_TO_LAY_OUT]:
            campuses = sets[number][sets[number] >= 0]
            if (links := self._sets.links_on(tenant, campuses.tolist())) is None:
                self._sets.drop(tenant, sets[number])
            else:
                yield campuses, links

    def _overflow_cost(self) -> float:
        over_mw = np.maximum(self._used_mw - self._most_mw, 0).max(axis=0)
        return self._weights @ over_mw / self._unit_mw + (self._network.overflow_cost if self._network else 0)

    def _leave(self, tenant: Tenant) -> _Stay:
        held = self._network.remove(self._circuits(tenant)) if self._network else {}
        talks = {talk: talk.circuits for talk in self._talks_of[tenant.name]}
        stay = _Stay(tenant, tenant.shares, tenant.links, talks, held)
        self._enter(tenant, np.zeros(len(self._campuses)), [])
        return stay

    def _return(self, stay: _Stay) -> None:
        self._enter(stay.tenant, stay.shares, stay.links)
        for talk, circuits in stay.talks.items():
            talk.circuits = circuits
        if self._network:
            self._network.restore(stay.held)

    def _place(self, tenant: Tenant, most: float = math.inf, home: Sequence[_Choice] = ()) -> bool:
        """On the best of a few sets of campuses, each of which is routed to see. Says whether any will do."""
        clock, network, best = self._search.clock, self._network, None
        clock.tick()
        clock.work_s += Negotiating.MOVE_S
        if not tenant.is_whole:
            self._enter(tenant, self._spread(tenant, tenant.allowed), [])
            return True
        before = self._overflow_cost()
        others = (
            each for each in self._ranked(tenant) if not any(np.array_equal(each[0], h[0]) for h in home)
        )
        for campuses, links in itertools.chain(
            home, itertools.islice(others, Negotiating.TRIALS if network else 1)
        ):
            if (cost := float(self._power_cost(tenant, campuses[None, :])[0])) < most:
                self._enter(tenant, self._spread(tenant, campuses), links)
                if network:
                    least_gbps = Negotiating.SMALL * network.unit_gbps
                    cost += network.add(
                        (c for c in self._circuits(tenant) if c.gbps > least_gbps), most - cost
                    )
                fits = self._overflow_cost() <= before + 1e-9
                stay = self._leave(tenant)
                best, most = (stay, cost) if cost < most else (best, most)
                if fits and best is stay:
                    break
        if best:
            self._return(best)
            if network:
                network.add(each for each in self._circuits(tenant) if each not in best.held)
        return bool(best)

    def _move(self, tenant: Tenant) -> None:
        """With some that it has traffic with, as two on one campus may gain only if both leave.

        Where power lacks, any other may come too, to trade places.
        """
        group, random, self.has_moved = [tenant], self._random, True
        for each in group if self._network else ():
            partners = (self._whole.get(end) for talk in self._talks_of[each.name] for end in talk.ends)
            for partner in dict.fromkeys(filter(None, partners)):
                if partner not in group and random.random() < Negotiating.PARTNERS / len(group):
                    group.append(partner)
        if tenant.is_whole and tenant.shares[self._over].any() and random.random() < Negotiating.SWAPS:
            group += {list(self._whole.values())[random.integers(len(self._whole))]} - {*group}
        most = self._overflow_cost()
        stays = [self._leave(each) for each in group]
        most += (most - self._overflow_cost()) * random.uniform(0, Negotiating.WORSE)
        placed = []
        for stay in (stays[number] for number in random.permutation(len(stays))):
            may_stay = stay.shares.any() and not (self._network and random.random() < Negotiating.LEAVING)
            home = [(np.flatnonzero(stay.shares), stay.links)] if may_stay else []
            if not self._place(stay.tenant, most - self._overflow_cost() + Negotiating.FOR_LENGTH, home):
                break
            placed.append(stay.tenant)
        if len(placed) < len(group) or self._overflow_cost() > most:
            for each in placed:
                self._leave(each)
            for stay in reversed(stays):
                self._return(stay)


def _filled(amount: float, room: Floats, order: Numbers) -> Floats:
    """What each takes of an amount, when they are filled in turn."""
    taken = np.empty(len(room))
    taken[order] = np.clip(amount - (np.cumsum(room[order]) - room[order]), 0, room[order])
    return taken
