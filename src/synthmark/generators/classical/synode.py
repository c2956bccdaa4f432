"""The SyNode of PVS-GEN: one segment of a series, its model, and the segments it was split into."""

import hashlib
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from synthmark import kernels
from synthmark.generators.classical.arima import Terms
from synthmark.generators.classical.columnwise import LEVEL_POINTS
from synthmark.kernels.checks import Floats
from synthmark.runtime.locks import cached_property

CHECKSUM_NUMBERS = 4


class Threshold(NamedTuple):
    """PoRT_m, PoRT_M and THR."""

    low: float
    high: float
    splits: int

    def eta(self, splits_made: int) -> float:
        """Eq. 7: the PoR that a segment must reach, which eases from `high` to `low` as splits are used up."""
        exponent = (splits_made - self.splits / 2) / np.sqrt(max(self.splits, 1))
        return float(self.high - (self.high - self.low) * (1 + np.tanh(exponent / 2)) / 2)


def pinned_levels(x: Floats) -> Floats:
    """The head, mean and tail along the last axis. Too short a segment has one level, its mean."""
    ends = LEVEL_POINTS if x.shape[-1] > 2 * LEVEL_POINTS else x.shape[-1]
    return np.stack([x[..., :ends].sum(-1) / ends, x.sum(-1) / x.shape[-1], x[..., -ends:].sum(-1) / ends], -1)


@dataclass(eq=False, repr=False)
class SyNode:
    """`fields()` gives the contents under the paper's names.

    A saved tree keeps only what its leaves need to generate. Once loaded, no node has real values (DAT_E, DAT_S,
    MAX, MIN), and split nodes have no model.
    """

    column: Hashable
    threshold: Threshold
    start: int
    length: int
    depth: int
    levels: Floats  # head, mean, tail
    terms: Terms | None = None
    por: float | None = None
    status: Literal["fit", "failed", "split"] = "split"
    children: list["SyNode"] = field(default_factory=list)
    empirical: Floats | None = None
    synthetic: Floats | None = None

    def __repr__(self) -> str:
        return "\n".join("  " * (node.depth - self.depth) + node._summary() for node in self.walk())

    def _summary(self) -> str:
        text = f"[{self.start}, {self.start + self.length}) {self.status}"
        if self.terms is None:
            return text
        return f"{text}: ARIMA({len(self.terms.ar)},{self.terms.d},{len(self.terms.ma)}), PoR {self.por:.3f}"

    def walk(self) -> Iterator["SyNode"]:
        """This node and all below it, parents first, in time order."""
        waiting = [self]
        while waiting:
            node = waiting.pop()
            yield node
            waiting += reversed(node.children)

    @property
    def leaves(self) -> list["SyNode"]:
        return [node for node in self.walk() if not node.children]

    @property
    def checksum(self) -> str:
        """MD5 of everything that the segments at and below this node generate from."""
        numbers = np.array([number for leaf in self.leaves for number in leaf._leaf_numbers()], "<f8")
        return hashlib.md5(numbers.tobytes(), usedforsecurity=False).hexdigest()

    def fields(self) -> dict[str, Any]:
        terms, real = self.terms, self.empirical
        return {
            "SEQ": self.start,
            "TYP": self.column,
            "PoRT_M": self.threshold.high,
            "PoRT_m": self.threshold.low,
            "THR": self.threshold.splits,
            "PoRC": self.por,
            "p": terms and len(terms.ar),
            "d": terms and terms.d,
            "q": terms and len(terms.ma),
            "RSD": terms and terms.sigma,
            "AVG": float(self.levels[1]),
            "MAX": None if real is None else float(real.max()),
            "MIN": None if real is None else float(real.min()),
            "DTH": self.depth,
            "LEN": self.length,
            "LST_S": self.children,
            "DAT_E": real,
            "DAT_S": self.synthetic,
            "CHK": self.checksum,
        }

    def to_frame(self) -> pd.DataFrame:
        """A row for each node, with its status and its fields but the data."""
        rows = [{"status": node.status} | node.fields() for node in self.walk()]
        return pd.DataFrame(rows).drop(columns=["LST_S", "DAT_E", "DAT_S"])

    def plot(self) -> Any:
        """A Matplotlib figure of the series and its tree of segments."""
        from synthmark.generators.classical.synode_plot import plot_tree

        return plot_tree(self)

    def draw(self, paths: int, rng: np.random.Generator) -> Floats:
        """(paths, length) fresh values from this node's own model, each with the real head, mean and tail."""
        assert self.terms is not None
        free = self.terms.simulate(self.length, paths, rng)
        # Working about the mean keeps a large offset from rounding the detail away.
        misses = (self.levels - self.levels[1]) - pinned_levels(free)
        return self.levels[1] + (free + np.einsum("pk,kt->pt", misses, self._corrections))

    @cached_property
    def _corrections(self) -> Floats:
        """For each pinned level, the likeliest change of path that moves that level by one and no other.

        This is conditional simulation by universal kriging. A polynomial would be simpler, but it would put a
        slow wave into stationary noise.
        """
        assert self.terms is not None
        n, (ar, d, ma, *_) = self.length, self.terms
        if n <= 2 * LEVEL_POINTS:
            return np.full((3, n), 1 / 3)
        averages = np.zeros((3, n))
        averages[0, :LEVEL_POINTS], averages[1], averages[2, -LEVEL_POINTS:] = (
            1 / LEVEL_POINTS,
            1 / n,
            1 / LEVEL_POINTS,
        )
        backward = kernels.filter_arima(averages[:, ::-1], ar=ar, ma=ma, d=d)[:, ::-1]
        covariances = kernels.filter_arima(backward, ar=ar, ma=ma, d=d)
        trends = (np.arange(n) / n) ** np.arange(d + 1)[:, None]  # the mean or drift is free
        basis = np.concatenate([covariances / np.abs(covariances).max(), trends])
        system = np.zeros((len(basis), len(basis)))
        system[:3] = pinned_levels(basis).T
        system[3:, :3] = system[:3, 3:].T
        return np.einsum("bk,bt->kt", np.linalg.inv(system)[:, :3], basis)

    def _leaf_numbers(self) -> list[float]:
        assert self.terms is not None and self.por is not None
        return [self.length, self.depth, self.por, *self.levels, *self.terms.to_numbers()]

    @property
    def stored_numbers(self) -> int:
        """How many numbers this tree takes in a model file."""
        return CHECKSUM_NUMBERS + sum(len(leaf._leaf_numbers()) for leaf in self.leaves)

    def judge_leaves(self) -> None:
        leaves = self.leaves
        eta = self.threshold.eta(len(leaves) - 1)
        for leaf in leaves:
            leaf.status = "fit" if leaf.por is not None and leaf.por >= eta else "failed"

    def to_numbers(self) -> Floats:
        words = np.frombuffer(bytes.fromhex(self.checksum), "<u4")
        return np.array([*words, *(number for leaf in self.leaves for number in leaf._leaf_numbers())], float)

    @classmethod
    def from_numbers(cls, numbers: Floats, column: Hashable, threshold: Threshold) -> "SyNode":
        """Rebuilds the tree from its leaves: neighbours of one depth are siblings."""
        checksum, rest = numbers[:CHECKSUM_NUMBERS].astype("<u4").tobytes().hex(), numbers[CHECKSUM_NUMBERS:]
        stack: list[SyNode] = []
        while len(rest):
            (length, depth, por), levels, (terms, rest) = rest[:3], rest[3:6], Terms.from_numbers(rest[6:])
            start = stack[-1].start + stack[-1].length if stack else 0
            node = cls(column, threshold, start, int(length), int(depth), levels, terms, float(por))
            while stack and stack[-1].depth == node.depth:
                left, total = stack.pop(), node.length
                mean = np.average([left.levels[1], node.levels[1]], weights=[left.length, node.length])
                levels = np.array([left.levels[0], mean, node.levels[2]])
                node = cls(
                    column, threshold, left.start, left.length + total, node.depth - 1, levels, children=[left, node]
                )
            stack.append(node)
        if len(stack) != 1 or stack[0].checksum != checksum:
            raise ValueError(f"the SyNodes of {column!r} do not match their checksum")
        stack[0].judge_leaves()
        return stack[0]
