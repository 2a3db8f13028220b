"""The options of each group of commands. These modules load for --help, so they import little."""
