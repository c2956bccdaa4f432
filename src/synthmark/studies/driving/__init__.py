"""Synthetic driving data."""
