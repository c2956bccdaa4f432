"""A module for each paper: its settings, its published figures and its tasks."""
