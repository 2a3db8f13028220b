"""Running the models: the search for plans, their bounds, and the diagnosis where there is none."""

from placer.solve.engine.light_import import import_pyomo

import_pyomo()
