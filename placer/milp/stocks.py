"""What is owned over time: it is kept, waits for its date, and is the same where it is ordered blind."""

import itertools
from collections.abc import Callable, Mapping

from placer.milp.model import Expr, Model
from placer.scenario.catalog import Equipment
from placer.scenario.model import Index
from placer.scenario.timeline import Moment

Series = Mapping[Moment, Expr]


def added(owned: Series, moment: Moment, at_first: float) -> Expr:
    return owned[moment] - (owned[moment.previous] if moment.previous else at_first)


def keep(model: Model, owned: Series, at_first: float) -> None:
    for moment in owned:
        if moment.previous or at_first:
            model.require("kept", added(owned, moment, at_first) >= 0)


def wait_for(model: Model, owned: Series, at_first: float, row: Callable[[Index], Equipment]) -> None:
    """Each future has its own date."""
    for moment in owned:
        if not moment.can_buy(row(moment.scenario.index).available_from):
            model.require("not_yet_available", added(owned, moment, at_first) <= 0)


def order_blind(model: Model, owned: Series, lead_time_months: float) -> None:
    for moments in model.horizon.blind(lead_time_months):
        for one, two in itertools.pairwise(moments):
            model.require("same_in_all_futures", owned[one] - owned[two] == 0)


def surplus(needed: Series, at_first: float, new_variable: Callable[[], Expr]) -> Series:
    """What is owned beyond need in each moment. With one moment and nothing at first there is none."""
    return {moment: new_variable() if at_first or len(needed) > 1 else 0 for moment in needed}


def own(
    model: Model, needed: Series, spare: Series, at_first: float, lead_time_months: float | None
) -> Series:
    owned = {moment: each + spare[moment] for moment, each in needed.items()}
    keep(model, owned, at_first)
    if lead_time_months is not None:
        order_blind(model, owned, lead_time_months)
    return owned
