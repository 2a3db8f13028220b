"""Network design for given circuits: a local search for plans, and a relaxation over every path for the bound."""
