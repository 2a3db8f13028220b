"""The studies that solve many variants of a scenario, on the runner of `running`."""
