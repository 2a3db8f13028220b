"""A quicker start for commands. A user's program, which may use more of Pyomo, imports it as it is."""

import sys
from importlib import import_module
from types import ModuleType

UNUSED = {"scipy.stats", "scipy.integrate", "scipy.spatial"}


def import_pyomo() -> None:
    """Without the parts of SciPy that it loads in advance, which are a quarter of the start-up.

    SciPy still loads each on first use.
    """
    import_module("scipy")
    stand_ins = {name: ModuleType(name) for name in UNUSED - sys.modules.keys()}
    sys.modules.update(stand_ins)
    try:
        import_module("pyomo")
    finally:
        for name in stand_ins:
            del sys.modules[name]
