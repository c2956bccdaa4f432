"""The figures of *Generating Heterogeneous Multi-dimensional Data: A Comparative Study*, under our names."""

from typing import Any

# Lists follow "methods", except in "statistics" (Table II), where they follow "variables".
PUBLISHED: dict[str, Any] = {
    "methods": ["bootstrap", "independent", "tvae", "gan", "ctgan", "tabddpm", "tinydiff"],
    "variables": ["x", "y", "month", "day", "hour", "duration", "incident"],
    "rows": 53467,
    "kept": [None, None, 43644, 49258, 48964, 53467, 53467],
    "drawn": [None, None, 160401, 160401, 160401, 133828, 145792],
    "global": {
        "precision": [0.997, 0.994, 0.99, 0.985, 0.986, 0.988, 0.986],
        "recall": [0.99, 0.995, 0.884, 0.966, 0.995, 0.994, 0.994],
        "density": [19.774, 19.519, 22.06, 13.018, 18.413, 18.744, 17.98],
        "coverage": [0.989, 0.991, 0.78, 0.912, 0.94, 0.973, 0.974],
        "wasserstein, quotas": [None, 0.049, 0.506, 0.329, 0.426, 0.348, 0.41],
        "wasserstein, direct": [None, 0.049, 0.511, 0.34, 0.41, 0.349, 0.403],
        "mmd, quotas": [None, None, 0.0474, 0.0626, 0.0034, 0.0005, 0.0001],
        "mmd, direct": [None, None, 0.0402, 0.0622, 0.002, 0.0001, 0.0018],
    },
    "statistics": {
        "mean": {
            "real": [566973, 6271183, 6, 179, 13, 88, 11],
            "tvae": [567763, 6270765, 6, 173, 15, 86, 1],
            "gan": [566494, 6270755, 6, 184, 13, 80, 12],
            "ctgan": [569352, 6274723, 6, 161, 12, 101, 11],
            "tabddpm": [566939, 6271091, 6, 180, 13, 90, 11],
            "tinydiff": [566871, 6271213, 6, 175, 13, 93, 11],
        },
        "std": {
            "real": [19635, 20112, 3, 103, 6, 58, 13],
            "tvae": [16339, 14942, 3, 100, 4, 33, 0],
            "gan": [18500, 19896, 3, 103, 6, 44, 13],
            "ctgan": [14358, 15821, 3, 103, 6, 109, 13],
            "tabddpm": [19493, 20063, 3, 103, 6, 59, 13],
            "tinydiff": [19539, 20070, 3, 103, 6, 66, 13],
        },
        "min": {
            "real": [492349, 6183028, 1, 0, 0, 11, 1],
            "tvae": [495807, 6219683, 1, 0, 0, 11, 1],
            "gan": [491519, 6179851, 1, 0, 0, 11, 1],
            "ctgan": [492429, 6183093, 1, 0, 0, 11, 1],
            "tabddpm": [493271, 6183028, 1, 0, 0, 11, 1],
            "tinydiff": [492349, 6183028, 1, 0, 0, 11, 1],
        },
        "max": {
            "real": [624065, 6312665, 12, 364, 23, 1184, 58],
            "tvae": [611449, 6309129, 12, 364, 23, 210, 12],
            "gan": [623540, 6317500, 12, 364, 23, 274, 58],
            "ctgan": [623469, 6312661, 12, 364, 23, 1179, 58],
            "tabddpm": [623310, 6312665, 12, 364, 23, 1184, 58],
            "tinydiff": [622062, 6312665, 12, 364, 23, 1184, 58],
        },
    },
    "jensen_shannon": {
        "month": [0.269, None, 6.15, 3.014, 4.529, 0.734, 1.926],
        "day": [0.339, None, 2.019, 0.878, 2.093, 0.864, 0.81],
        "hour": [0.344, None, 17.486, 3.266, 7.425, 1.087, 1.128],
        "incident": [0.355, None, 17.733, 2.627, 0.973, 0.353, 0.525],
        "area": [0.334, None, 24.022, 3.885, 4.159, 0.161, 0.161],
    },
    "variation": {
        "min month": [None, None, 1, 7, 1, 1, 1],
        "max month": [None, None, 55, 89, 43, 13, 13],
        "min day": [None, None, 0, 0, 1, 0, 0],
        "max day": [None, None, 145, 113, 213, 69, 59],
        "min hour": [None, None, 5, 2, 0, 0, 2],
        "max hour": [None, None, 210, 80, 128, 12, 22],
        "min duration": [None, None, 48, 0, 0, 0, 0],
        "max duration": [None, None, 98, 676, 700, 300, 700],
        "min incident": [None, None, 91, 0, 1, 0, 0],
        "max incident": [None, None, 249, 356, 26, 22, 73],
        "min area": [None, None, 0, 0, 0, 0, 0],
        "max area": [None, None, 100, 60, 90, 2, 2],
    },
    "in_use": {"real": [12.58, 6.67], "tabddpm": [12.52, 6.15]},
}
