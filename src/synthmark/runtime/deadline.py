"""Time limits, and their division among the parts of a job."""

import math
import time


class Deadline:
    """A moment by which work should end. `Deadline(None)` never comes."""

    def __init__(self, seconds: float | None = None) -> None:
        self._end = math.inf if seconds is None else time.monotonic() + seconds

    @property
    def remaining(self) -> float:
        return max(self._end - time.monotonic(), 0.0)

    @property
    def expired(self) -> bool:
        return time.monotonic() >= self._end

    def share(self, parts_left: float) -> "Deadline":
        """The deadline for the next of `parts_left` equal parts. Time that it leaves goes to the others."""
        return Deadline(self.remaining / max(parts_left, 1))
