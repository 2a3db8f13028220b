"""Which models a scenario gets, and for how long."""

from contextlib import ExitStack, suppress

from placer.candidates.router import TooLarge
from placer.solve.incumbent import Search
from placer.solve.staged import Staged
from placer.solve.whole import Whole

STAGED_SHARE_BEFORE_WHOLE = 0.3


def optimise(search: Search, background: ExitStack | None = None) -> None:
    """Until the gap is reached, infeasibility is proven, nothing is left to try, or the clock stops it.

    Work on the bound may go on in another thread until `background` closes.
    """
    search.begin("listing candidates")
    whole = None
    with suppress(TooLarge):
        whole = Whole(search)
    if not (whole and whole.is_tiny):
        with search.clock.share(STAGED_SHARE_BEFORE_WHOLE if whole else 1), ExitStack() as own:
            outer = None if whole else background
            Staged(search, outer or own, linger=bool(outer)).solve()
    if whole and not search.finished:
        whole.solve()
