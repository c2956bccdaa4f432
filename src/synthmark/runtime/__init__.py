"""Threads, seeds, deadlines and progress."""
