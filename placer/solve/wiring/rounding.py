"""A rough solution's fractions of wavelengths and pairs, rounded up to start a search from."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping

from placer.candidates.lanes import Stretch
from placer.candidates.offers import Offer
from placer.milp.capacity import Purchase
from placer.milp.model import Var
from placer.milp.network import Network
from placer.scenario.timeline import Moment

NOISE_GBPS = 1e-4
# The search may trade one hop against another, but not stray far.
LEEWAY = 1.1


class Rounding:
    """At the variables' present values."""

    def __init__(self, network: Network) -> None:
        self._existing = {hop.stretch.lines for hop in network.existing}
        self._bought: dict[Stretch, dict[Moment, Mapping[Offer, Purchase]]] = defaultdict(dict)
        for moment, capacity in network.capacity.items():
            for stretch, bought in capacity.bought.items():
                self._bought[stretch][moment] = bought
        self._gbps = {
            stretch: {
                m: sum(o.gbps * each.wavelengths.value for o, each in bought.items())
                for m, bought in moments.items()
            }
            for stretch, moments in self._bought.items()
        }

    def most_wavelengths(self) -> Iterator[tuple[Var, int]]:
        for stretch, moments in self._bought.items():
            gbps = max(self._gbps[stretch].values())
            for bought in moments.values():
                yield from (
                    (each.wavelengths, _whole(LEEWAY * gbps, offer)) for offer, each in bought.items()
                )

    def start(self) -> Iterator[tuple[Var, int]]:
        """Each stretch puts all its traffic on one dark offer. Those with leases or a past are left open."""
        for stretch, moments in self._bought.items():
            gbps, offers = self._gbps[stretch], next(iter(moments.values()))
            if stretch.lines in self._existing or any(offer.lease for offer in offers):
                continue
            first = min(
                (moment for moment in moments if gbps[moment] > NOISE_GBPS),
                key=lambda m: m.month,
                default=None,
            )
            usable = [offer for offer in offers if first and all(map(first.can_buy, offer.available_from))]
            best = min(usable, key=lambda offer: offer.usd_for(max(gbps.values())), default=None)
            for moment, bought in moments.items():
                # The same in every future meets any rule about blind orders.
                needed_gbps = max(each for other, each in gbps.items() if other.period == moment.period)
                for offer, purchase in bought.items():
                    yield purchase.wavelengths, _whole(needed_gbps, offer) if offer is best else 0


def _whole(gbps: float, offer: Offer) -> int:
    return math.ceil(gbps / offer.gbps - 1e-7) if gbps > NOISE_GBPS else 0
