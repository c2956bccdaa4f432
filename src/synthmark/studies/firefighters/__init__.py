"""Synthetic calls for a fire service."""
