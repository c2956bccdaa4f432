"""`evaluate` and `compare` for several tables with keys."""
