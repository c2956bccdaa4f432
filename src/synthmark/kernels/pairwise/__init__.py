"""Scores over all pairs of points, and the engine that computes their distances."""
