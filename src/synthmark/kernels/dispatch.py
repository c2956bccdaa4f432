"""The dispatch simulation, on arrays."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from synthmark.kernels import checks
from synthmark.runtime.locks import importing
from synthmark.runtime.threads import spans

MAX_VEHICLES = 100_000
_CHECKS_AT_ONCE = 20_000_000  # of a vehicle for a call; Ctrl-C is seen between such spells


class Dispatched(NamedTuple):
    """A row for each call, in the order given."""

    in_use: np.ndarray  # vehicles out as the call comes in, before any is sent to it
    sent: np.ndarray  # (calls, vehicle types)
    unserved: np.ndarray  # whether it got fewer vehicles than it needed


def dispatch(
    starts: ArrayLike, durations: ArrayLike, places: ArrayLike, needs: ArrayLike, stations: ArrayLike, fleet: ArrayLike
) -> Dispatched:
    """Sends each call the nearest free vehicles of the types that it needs, for its duration.

    No call waits. Ties go to the earlier row.

    Parameters
    ----------
    starts, durations : array_like of shape (calls,)
    places : array_like of shape (calls, 2)
        Where the calls are, on a plane.
    needs : array_like of shape (calls, types)
        How many vehicles of each type.
    stations : array_like of shape (stations, 2)
    fleet : array_like of shape (stations, types)

    Returns
    -------
    Dispatched
        `in_use`, `sent` and `unserved`, with a row for each call.

    Raises
    ------
    ValueError
        If the shapes disagree, a duration or a count is negative, or the fleet has over 100,000 vehicles.

    Examples
    --------
    >>> k.dispatch([0, 5], [10, 10], [[0, 0], [1, 1]], [[1], [1]], stations=[[0, 0]], fleet=[[1]]).unserved
    array([False,  True])
    """
    start = checks.finite_floats(starts, "starts", (1,), allow_empty=True)
    duration = checks.finite_floats(durations, "durations", (1,), allow_empty=True)
    place = checks.finite_floats(places, "places", (2,), allow_empty=True)
    station = checks.finite_floats(stations, "stations", (2,))
    need, held = checks.counts(needs, "needs", (2,)), checks.counts(fleet, "fleet", (2,))
    n, types = len(start), held.shape[1]
    for name, shape, wanted in (
        ("durations", duration.shape, (n,)),
        ("places", place.shape, (n, 2)),
        ("needs", need.shape, (n, types)),
        ("stations", station.shape, (len(held), 2)),
    ):
        if shape != wanted:
            raise ValueError(f"{name} must have the shape {wanted}, to go with starts and fleet; got {shape}")
    if duration.min(initial=0) < 0:
        raise ValueError(f"durations must not be negative, but durations[{duration.argmin()}] is {duration.min()}")
    if max(np.abs(place).max(initial=0), np.abs(station).max()) > 1e150:
        raise ValueError("places and stations must lie within 1e150 of the origin")
    if held.sum(dtype=float) > MAX_VEHICLES:
        raise ValueError(f"fleet has more than the limit of {MAX_VEHICLES:,} vehicles")
    with importing:
        from synthmark.kernels._dispatch_loop import serve

    homes = np.repeat(np.tile(np.arange(len(station)), types), held.T.ravel())
    firsts, order = np.r_[0, np.cumsum(held.sum(axis=0))], np.argsort(start, kind="stable")
    free_at, in_use, sent = np.full(len(homes), -np.inf), np.zeros(n, np.int64), np.zeros_like(need)
    home_x, home_y = station[homes, 0], station[homes, 1]
    for span in spans(n, _CHECKS_AT_ONCE // (len(homes) + 1)):
        serve(order[span], start, duration, place, need, home_x, home_y, firsts, free_at, in_use, sent)
    return Dispatched(in_use, sent, (need - sent).sum(axis=1) > 0)
