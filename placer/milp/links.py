"""A training job's link: the RTT of its working paths, its transport, and the spread between its paths."""

import itertools
from collections.abc import Mapping, Sequence
from functools import cached_property

from placer.candidates.lanes import Lane
from placer.candidates.layouts import JobOptions, Link, Variant
from placer.milp.circuits import Circuit, route_circuit
from placer.milp.model import Expr, Model, Var, total
from placer.physics.transport import goodput_fraction


class TrainingLink:
    circuit: Circuit
    working_rtt_ms: Expr

    def __init__(
        self, model: Model, options: JobOptions, ends: Link, lanes: Sequence[Lane], safe: bool
    ) -> None:
        self._model, self._options, self._ends, self._safe = model, options, ends, safe
        self._rtt_ms = {lane: lane.slowest_ms if safe else lane.fastest_ms for lane in lanes}
        self.levels_ms = sorted(set(self._rtt_ms.values()))
        """The RTTs that its slowest working path can have."""
        offers = (offer for lane in lanes for step in lane.steps for offer in step.stretch.offers)
        self.largest_wavelength_gbps = max((offer.gbps for offer in offers), default=0)

    def route(self, active: Expr, most_goodput_gbps: float, goodput: Mapping[Variant, Expr]) -> None:
        """Paths no slower than the level chosen hold the rate that gives the goodput at that level."""
        model, options = self._model, self._options
        self._worst_fraction = min(
            goodput_fraction(variant.transport, self.levels_ms[-1]) for variant in goodput
        )
        most_gbps = most_goodput_gbps / self._worst_fraction
        self._levels = model.one_of("working_rtt", len(self.levels_ms), active)
        self.working_rtt_ms = self._rtt_at(self._levels)
        rates = self._rates(self._levels, most_gbps, goodput)
        for variant, by_level in rates.items():
            model.pay("transport", variant.transport_usd_per_gbps * total(by_level))
            for rtt_ms, gbps in zip(self.levels_ms, by_level, strict=True):
                if not options.steady_enough(variant, rtt_ms):
                    model.require("jitter", gbps <= 0)
        at_level = [total(each) for each in zip(*rates.values(), strict=True)]
        self.circuit = Circuit(
            options.rules, *self._ends, list(self._rtt_ms), total(at_level), most_gbps, active
        )
        route_circuit(model, self.circuit)
        for number, level_ms in enumerate(self.levels_ms[:-1]):
            fast = [lane for lane, rtt_ms in self._rtt_ms.items() if rtt_ms <= level_ms]
            model.require("working_paths", self.circuit.held_on(fast) >= total(at_level[: number + 1]))
        if options.job.max_delay_spread_ms is not None:
            self._limit_spread(options.job.max_delay_spread_ms)

    def _rtt_at(self, levels: Sequence[Expr]) -> Expr:
        return total(rtt_ms * level for rtt_ms, level in zip(self.levels_ms, levels, strict=True))

    def _rates(
        self, levels: Sequence[Expr], most_gbps: float, goodput: Mapping[Variant, Expr]
    ) -> dict[Variant, list[Var]]:
        model = self._model
        rates = {variant: [model.amount("link_rate", most_gbps) for _ in levels] for variant in goodput}
        for variant, by_level in rates.items():
            fractions = (goodput_fraction(variant.transport, rtt_ms) for rtt_ms in self.levels_ms)
            carried = total(fraction * gbps for fraction, gbps in zip(fractions, by_level, strict=True))
            model.require("goodput_carried", carried == goodput[variant])
        for number, level in enumerate(levels):
            model.require(
                "rate_at_level", total(each[number] for each in rates.values()) <= most_gbps * level
            )
        return rates

    @cached_property
    def _used(self) -> dict[Lane, Var]:
        used = {lane: self._model.choice("lane_used") for lane in self._rtt_ms}
        for lane, flag in used.items():
            self._model.require("held_needs_use", self.circuit.held[lane] <= self.circuit.most_gbps * flag)
        return used

    def _limit_spread(self, most_ms: float) -> None:
        for one, two in itertools.combinations_with_replacement(self._rtt_ms, 2):
            if self._safe:
                spread_ms = max(one.slowest_ms - two.fastest_ms, two.slowest_ms - one.fastest_ms)
            else:
                spread_ms = max(one.fastest_ms - two.slowest_ms, two.fastest_ms - one.slowest_ms)
            # Within one lane the spread is a few regenerations, which the checker is left to judge.
            if one is not two and spread_ms > most_ms + 1e-9:
                self._model.require("delay_spread", self._used[one] + self._used[two] <= 1)

    def keep_after_failure(self, goodput: Mapping[Variant, Expr]) -> Expr:
        """Keep this goodput after any failure. Gives the RTT then: at worst the slowest path's, at best today's."""
        model, circuit, levels = self._model, self.circuit, self._levels
        if self._safe:
            levels = model.one_of("slowest_rtt", len(self.levels_ms), circuit.active)
            for lane, used in self._used.items():
                model.require(
                    "slowest_path", used <= total(levels[self.levels_ms.index(self._rtt_ms[lane]) :])
                )
        gbps = total(
            rate for each in self._rates(levels, circuit.most_gbps, goodput).values() for rate in each
        )
        model.require("less_after_failure", gbps <= circuit.gbps)
        for lanes in circuit.survivors():
            model.require("goodput_survives", circuit.held_on(lanes) >= gbps)
        return self._rtt_at(levels)
