"""Running one command in the allocation: its environment, its ranks, its start and its supervision."""
