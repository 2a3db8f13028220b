"""The usual practice, to compare with: the cheapest power that can work, then the best network for it."""

from contextlib import suppress

from placer.milp.goals import CheapestPower, PowerSettled, power_usd
from placer.solve.clock import Stop
from placer.solve.incumbent import Search
from placer.solve.stages.prover import Prover
from placer.solve.start import Start
from placer.solve.strategy import optimise

SHARE_FOR_POWER = 0.4
SHARE_FOR_NETWORK = 0.8


def in_sequence(search: Search) -> None:
    """Placements that tie on power go to the better network, which flatters the practice if anything."""
    search.begin("choosing the cheapest power")
    blind = search.towards(CheapestPower())
    with suppress(Stop), search.clock.softly(SHARE_FOR_POWER, lambda: blind.plan is not None):
        optimise(blind)
    if not (blind.best and blind.plan):
        search.last_refusal, search.is_exhaustive = blind.last_refusal, blind.is_exhaustive
        search.prove(blind.bound_usd if blind.infeasible else 0)
        return
    search.offer(blind.best.designs)
    search.begin("choosing the network for it")
    settled = search.towards(PowerSettled(power_usd(blind.plan, search.horizon)))
    settled.offer(blind.best.designs)
    settled.start = Start(search.horizon, blind.plan)
    with search.clock.share(SHARE_FOR_NETWORK):
        optimise(settled)
    assert settled.best
    search.offer(settled.best.designs)
    # Neither step's bound holds for plans that pay more for power.
    search.begin("bounding the joint plan")
    Prover(search).take_turn()
