"""Hops: the wavelengths, pairs, racks and leases that carry the circuits, and the limits on each."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from placer.candidates.lanes import Stretch
from placer.candidates.offers import Offer
from placer.milp.campuses import Campuses
from placer.milp.circuits import Circuit
from placer.milp.model import Expr, Var, total

Use = dict[Circuit, list[Var]]


@dataclass(frozen=True)
class Purchase:
    wavelengths: Var
    pairs: Expr
    most_pairs: int = 0


class Capacity:
    def __init__(self, campuses: Campuses, circuits: Sequence[Circuit]) -> None:
        self._campuses, self._model, self._scenario = campuses, campuses.model, campuses.study.scenario
        self.bought: dict[Stretch, dict[Offer, Purchase]] = {}
        self.in_use: dict[Stretch, Var] = {}
        self.route_lit: dict[str, Var] = {}
        self.pairs_on: dict[str, Expr] = {}
        self.racks_on: dict[str, list[Expr]] = defaultdict(list)
        self.leased: dict[str, list[Expr]] = defaultdict(list)
        self.leased_on: dict[str, list[Expr]] = defaultdict(list)
        self._dark_on: dict[str, list[Purchase]] = defaultdict(list)
        uses: dict[Stretch, Use] = defaultdict(lambda: defaultdict(list))
        for circuit in circuits:
            for step, gbps in circuit.on_step.items():
                uses[step.stretch][circuit].append(gbps)
        for stretch, use in uses.items():
            campuses.study.tick()
            self._add_stretch(stretch, use)
        self._add_routes()
        self._add_limits()

    def _add_stretch(self, stretch: Stretch, use: Use) -> None:
        model = self._model
        most_gbps = sum(
            circuit.most_gbps
            * circuit.rules.growth_factor
            * (len(held) if circuit.rules.survive_fraction else 1)
            for circuit, held in use.items()
        )
        bought = self.bought[stretch] = {
            offer: self._buy(stretch, offer, most_gbps) for offer in stretch.offers
        }
        gbps = total(offer.gbps * each.wavelengths for offer, each in bought.items())
        load = {circuit: total(held) for circuit, held in use.items()}
        model.require("hop_capacity", total(c.rules.weight * held for c, held in load.items()) <= gbps)
        for circuit, held in load.items():
            if circuit.rules.weight < 1:
                model.require("circuit_fits_hop", held <= gbps)
        if any(circuit.rules.growth_factor > 1 for circuit in use) and (offer := stretch.offers[0]).channels:
            grown = total(c.rules.weight * c.rules.growth_factor * held for c, held in load.items())
            model.require("growth", grown <= offer.gbps * offer.channels * bought[offer].pairs)
        in_use = self.in_use[stretch] = model.choice("stretch_in_use")
        units = total(each.pairs if offer.channels else each.wavelengths for offer, each in bought.items())
        model.require("use_needs_equipment", in_use <= units)
        model.require("use_needs_equipment", in_use <= total(each.wavelengths for each in bought.values()))

    def _buy(self, stretch: Stretch, offer: Offer, most_gbps: float) -> Purchase:
        model, most = self._model, math.ceil(most_gbps / offer.gbps)
        wavelengths = model.count("wavelengths", most)
        for end in (stretch.trail.nodes[0], stretch.trail.nodes[-1]):
            if offer.watts and end in self._scenario.index.campuses:
                self._campuses.optics_mw[end].append(offer.watts / 1e6 * wavelengths)
        if offer.lease:
            model.pay("leases", offer.wavelength_usd * wavelengths)
            self.leased[offer.lease.id].append(wavelengths)
            for route in stretch.routes:
                self.leased_on[route].append(wavelengths)
            return Purchase(wavelengths, 0)
        model.pay("optics", offer.wavelength_usd * wavelengths)
        return self._light(stretch, offer, wavelengths, offer.pairs_for(most))

    def _light(self, stretch: Stretch, offer: Offer, wavelengths: Var, most_pairs: int) -> Purchase:
        model, plant = self._model, offer.plant
        assert plant and offer.optic
        if offer.channels:
            pairs = model.count("pairs", most_pairs)
            model.require("spectrum", wavelengths <= offer.wavelengths_per_pair * pairs)
            model.require("pairs_need_wavelengths", pairs <= self._pairs_per_wavelength(offer) * wavelengths)
        else:
            pairs = offer.optic.fiber_pairs * wavelengths
        model.pay("fiber", plant.pair_usd * pairs)
        if plant.racks_per_pair:
            racks = model.count("racks", math.ceil(most_pairs * plant.racks_per_pair))
            model.require("racks_hold_pairs", racks >= plant.racks_per_pair * pairs)
            model.pay("huts", plant.rack_usd * racks)
            for route in dict.fromkeys(plant.site_routes):
                self.racks_on[route].append(racks)
        purchase = Purchase(wavelengths, pairs, most_pairs)
        for route in stretch.routes:
            self._dark_on[route].append(purchase)
        return purchase

    def _pairs_per_wavelength(self, offer: Offer) -> int:
        """The most that one wavelength could call for, which is nearly always one."""
        return offer.pairs_for(math.ceil(self._campuses.study.growth_factor))

    def _add_routes(self) -> None:
        model = self._model
        for route_id, purchases in self._dark_on.items():
            route = self._scenario.index.routes[route_id]
            most = sum(purchase.most_pairs for purchase in purchases)
            most = most if route.fiber_pairs is None else min(most, route.fiber_pairs)
            pairs = self.pairs_on[route_id] = model.count("route_pairs", most)
            lit = self.route_lit[route_id] = model.choice("route_lit")
            model.require("pairs_on_route", pairs == total(purchase.pairs for purchase in purchases))
            model.require("fiber_pairs", pairs <= most * lit)
            model.require("lit_needs_a_pair", lit <= pairs)
            model.pay("fiber", route.fixed_usd_per_year * lit)

    def _add_limits(self) -> None:
        index = self._scenario.index
        for route_id, racks in self.racks_on.items():
            if (most := index.routes[route_id].hut_racks) is not None:
                self._model.require("hut_racks", total(racks) <= most)
        for lease_id, counts in self.leased.items():
            if (most := index.leases[lease_id].max_count) is not None:
                self._model.require("lease_count", total(counts) <= most)
