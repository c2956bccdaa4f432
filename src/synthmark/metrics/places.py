"""Coordinates on a plane, from columns of latitude and longitude or of x and y."""

import re
from collections.abc import Mapping

import numpy as np
import pandas as pd

from synthmark.kernels import checks
from synthmark.kernels.checks import Floats

_METRES_PER_DEGREE = 111_195.0
_DEGREES, _PLANE = ("lon|lng|long|longitude", "lat|latitude"), ("x", "y")


def coordinates(frames: Mapping[str, pd.DataFrame]) -> list[Floats]:
    """Each frame's (rows, 2) places. Degrees become metres from the first frame's middle, which suits one region."""
    for patterns in (_DEGREES, _PLANE):
        found = {
            name: [[c for c in frame.columns if re.fullmatch(p, str(c).strip(), re.IGNORECASE)] for p in patterns]
            for name, frame in frames.items()
        }
        if all(len(matches) == 1 for pair in found.values() for matches in pair):
            places = [
                checks.finite_floats(frames[name][x + y], f"the place of {name}", (2,))
                for name, (x, y) in found.items()
            ]
            if patterns == _PLANE:
                return places
            middle = np.median(places[0], axis=0)
            scale = _METRES_PER_DEGREE * np.array([np.cos(np.radians(middle[1])), 1])
            return [((place - middle + 180) % 360 - 180) * scale for place in places]
    raise ValueError(f"{' and '.join(frames)} must have the columns latitude and longitude, or else x and y")
