"""What the table networks share: the encoder, and how long to train."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from synthmark.generators.neural.encoders import TableEncoder
from synthmark.generators.neural.network import Network
from synthmark.kernels import checks
from synthmark.kernels.checks import Floats
from synthmark.runtime.deadline import Deadline
from synthmark.schema.schema import Dataset, Run

MAX_WIDTH = 20_000  # numbers and levels in a row
USUAL_EPOCHS = 300  # as in CTGAN's paper
MOST_DEFAULT_STEPS = 30_000


@dataclass(kw_only=True, eq=False)
class TableNetwork(Network):
    """`epochs=None` is 300, or fewer where that would pass 30,000 steps.

    `periodic` lists columns whose last value lies next to their first, such as an hour or a month.
    """

    kinds = ("table",)
    by_mode: ClassVar[bool] = False  # how numbers are encoded: by mode, or else by quantile

    epochs: int | None = None
    batch_size: int = 500
    hidden: Sequence[int] = (256, 256)
    periodic: Sequence[Hashable] = ()

    def _check_options(self) -> None:
        super()._check_options()
        if self.epochs is not None:
            checks.whole(self.epochs, "epochs", 1)
        checks.whole(self.batch_size, "batch_size", 2, 2**20)
        self.hidden = checks.widths(self.hidden, "hidden")
        self.periodic = list(self.periodic) if isinstance(self.periodic, list | tuple) else [self.periodic]

    def _position(self, name: Hashable, option: str) -> int:
        """Among the modelled columns; -1 for a column that does not vary."""
        column = self._schema.column(name, option)
        return self._schema.modelled.index(column) if column.varies else -1

    def _batch_size(self, rows: int) -> int:
        return self.batch_size

    def _fit(self, data: Dataset, seed: int, deadline: Deadline) -> None:
        from synthmark.nn.training import steps_per_epoch

        periodic = [self._position(name, "periodic") for name in self.periodic]
        self._encoder = TableEncoder.fit(data.values, data.schema.modelled, periodic, self.by_mode)
        if (width := self._encoder.numbers + sum(self._encoder.sizes)) > MAX_WIDTH:
            raise ValueError(
                f"{self.name} takes {MAX_WIDTH:,} numbers and levels in a row, and this table has {width:,}; use trees"
            )
        batch_size = self._batch_size(len(data.values))
        per_epoch = steps_per_epoch(len(data.values), batch_size)
        steps = self.epochs * per_epoch if self.epochs else min(USUAL_EPOCHS * per_epoch, MOST_DEFAULT_STEPS)
        # A fixed stream: a run without a seed must find the same arrays when it resumes.
        self._train(
            self._encoder.encode(data.values, np.random.default_rng(0)),
            lambda network, *rows: network.phases(*rows, batch_size, steps, self.learning_rate),
            seed,
            deadline,
        )

    def _draw(self, runs: Sequence[Run], rng: np.random.Generator) -> Floats:
        numbers, codes = self._outputs(runs[0].length, rng)
        return self._encoder.decode(numbers, codes, rng)

    def _state(self) -> dict[str, Any]:
        return super()._state() | {"encoder": self._encoder.to_state()}

    def _restore(self, state: dict[str, Any]) -> None:
        self._encoder = TableEncoder.from_state(state["encoder"], self._schema.modelled)
        super()._restore(state)
