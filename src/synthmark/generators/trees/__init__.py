"""`trees`: each column given the earlier ones, as nested dichotomies of boosted trees."""

from synthmark.generators.trees.generator import Trees

__all__ = ["Trees"]
