"""Results go to stdout; progress, warnings and errors to stderr. Nothing is read as markup."""

import sys
from contextlib import suppress

from placer.export.wording import printable


def say(words: str) -> None:
    print(printable(words))


def complain(words: str) -> None:
    # A log whose reader has gone is no reason to lose a solve.
    with suppress(BrokenPipeError):
        print(printable(words), file=sys.stderr, flush=True)
