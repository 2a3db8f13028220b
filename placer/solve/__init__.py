"""Running the models: the search for plans, their bounds, and the diagnosis where there is none."""
