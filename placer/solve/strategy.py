"""Which models a scenario gets, and for how long."""

from contextlib import suppress

from placer.candidates.routers import TooLarge
from placer.solve.incumbent import Search
from placer.solve.staged import Staged
from placer.solve.whole import Whole

STAGED_SHARE_BEFORE_WHOLE = 0.3


def optimise(search: Search) -> None:
    """Until the gap is reached, infeasibility is proven, nothing is left to try, or the clock stops it."""
    search.begin("listing candidates")
    whole = None
    with suppress(TooLarge):
        whole = Whole(search)
    if not whole:
        Staged(search).solve()
        return
    if not whole.is_tiny:
        with search.clock.share(STAGED_SHARE_BEFORE_WHOLE):
            Staged(search).solve()
    if not search.finished:
        whole.solve()
