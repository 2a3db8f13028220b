"""Costs by moment and item. The amounts may be numbers, or expressions of a model."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeAlias

from placer.candidates import prices
from placer.candidates.horizon import Horizon
from placer.scenario.model import Scenario
from placer.scenario.timeline import Moment

Amount: TypeAlias = Any

NETWORK_ITEMS = ("fiber", "line_systems", "optics", "leases", "huts", "switches", "sites", "handoffs")


class Ledger:
    def __init__(self, horizon: Horizon) -> None:
        self.horizon = horizon
        self.yearly: dict[Moment, dict[str, list[Amount]]] = {
            moment: defaultdict(list) for moment in horizon.moments
        }
        self.capital: dict[Moment, list[tuple[float, Amount, Amount]]] = defaultdict(list)
        """The price of each thing bought, and how many are owned after and before."""

    def pay(self, moment: Moment, item: str, usd: Amount) -> None:
        self.yearly[moment][item].append(usd)

    def buy(
        self,
        item: str,
        owned: Mapping[Moment, Amount],
        at_first: float,
        capex_usd: Callable[[Scenario], float],
        life_years: float | None,
    ) -> None:
        """What is added in a period pays the annuity of that period's price ever after."""
        for moments in self.horizon.futures.values():
            before, annuity_usd, earlier_usd = at_first, 0.0, 0.0
            for moment in moments:
                price_usd = capex_usd(moment.scenario)
                now_usd = prices.annuity_usd(self.horizon.scenario, price_usd, life_years)
                if now_usd != annuity_usd:
                    earlier_usd, annuity_usd = earlier_usd + (annuity_usd - now_usd) * before, now_usd
                self.pay(moment, item, annuity_usd * owned[moment] + earlier_usd)
                self.capital[moment].append((price_usd, owned[moment], before))
                before = owned[moment]

    def terms(self, moment: Moment, items: Iterable[str] | None = None) -> list[Amount]:
        book = self.yearly[moment]
        return [usd for item in (list(book) if items is None else items) for usd in book.get(item, ())]

    def capital_terms(self, moment: Moment) -> list[Amount]:
        return [price_usd * (now - before) for price_usd, now, before in self.capital[moment] if price_usd]
