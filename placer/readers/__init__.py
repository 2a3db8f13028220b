"""Files as people save them, turned into plain rows. Nothing here knows the scenario's fields."""
