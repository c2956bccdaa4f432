"""run(tasks, executor), and evaluate() and compare() on top of it."""
