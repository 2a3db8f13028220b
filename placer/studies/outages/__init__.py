"""The parts of the failure drill. None imports pandas or a solver, so that every report can afford them."""
