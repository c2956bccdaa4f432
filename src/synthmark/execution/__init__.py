"""Runs tasks in child processes or on a cluster, and resumes them."""
