"""Python's cycle collector, in the processes that are placer's own. A user's program keeps its settings."""

import gc

OBJECTS_BETWEEN_COLLECTIONS = 50_000


def collect_seldom() -> None:
    """Imports and models make many objects that last, which the default settings scan again and again."""
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS, 5, 5)
