"""One contract, one registry, and a module for each method."""
