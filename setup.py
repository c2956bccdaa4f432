"""Builds each ext/NAME.pyx as synthmark.kernels._ext.NAME. All other settings are in pyproject.toml."""

import os
import sys
from pathlib import Path

import numpy
from Cython.Build import cythonize
from setuptools import Extension, setup

if sys.platform == "win32":
    sys.exit("synthmark runs on Linux and macOS, and not on Windows; there, install it inside WSL")

EXT = Path("ext")

# No -march and no -ffast-math: ext/simd.h picks vector code at run time, and NaN must stay NaN.
FLAGS = ["-O3", "-g0", "-fno-math-errno", "-fno-trapping-math", "-fopenmp-simd", "-Wno-unused-function"]

extensions = [
    Extension(
        f"synthmark.kernels._ext.{source.stem}",
        [str(source)],
        include_dirs=[str(EXT), numpy.get_include()],
        define_macros=[
            ("NPY_NO_DEPRECATED_API", "NPY_2_0_API_VERSION"),
            ("CYTHON_CCOMPLEX", "0"),  # C's own complex product checks each result for NaN
        ],
        depends=sorted(str(header) for header in EXT.glob("*.h")),
        extra_compile_args=FLAGS,
    )
    for source in sorted(EXT.glob("*.pyx"))
]

setup(
    ext_modules=cythonize(
        extensions,
        build_dir="build/cython",
        include_path=[str(EXT)],
        compiler_directives={
            "language_level": 3,
            "boundscheck": False,
            "wraparound": False,
            "cdivision": True,
            "initializedcheck": False,
        },
    ),
    options={"build_ext": {"parallel": os.cpu_count()}},
)
