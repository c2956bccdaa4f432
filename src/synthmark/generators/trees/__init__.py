"""`trees`: each column given the earlier ones, as a tree of yes/no questions that boosted trees answer."""

from synthmark.generators.trees.generator import Trees

__all__ = ["Trees"]
