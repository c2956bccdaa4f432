"""Synthetic battery data."""
