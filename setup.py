"""Build every Cython module under src/, and the vector tiles once for each instruction set."""

import os
from pathlib import Path

import numpy as np
from Cython.Build import cythonize
from setuptools import Extension, setup

# Rounding margins assume IEEE arithmetic, so never add -ffast-math; wheels must run anywhere, so never -march=native.
FLAGS = ["-O3", "-g0", "-fno-math-errno", "-fno-trapping-math"]
DIRECTIVES = {
    "language_level": 3,
    "boundscheck": False,
    "wraparound": False,
    "cdivision": True,
    "initializedcheck": False,
}
SHARED_UTILITIES = "exactfit._core._cyutility"


def extension(source: Path) -> Extension:
    """A module `name.pyx` is linked with the C files of `csrc/name/`, if that folder exists."""
    tiles = Path("csrc") / source.stem.lstrip("_")
    return Extension(
        ".".join(source.relative_to("src").with_suffix("").parts),
        [str(source), *sorted(map(str, tiles.glob("*.c")))],
        depends=sorted(map(str, [*Path("csrc").glob("*.h"), *tiles.glob("*.h")])) if tiles.exists() else [],
        include_dirs=["csrc", np.get_include()],
        define_macros=[("NPY_NO_DEPRECATED_API", "NPY_2_0_API_VERSION")],
        extra_compile_args=FLAGS,
    )


modules = [extension(source) for source in sorted(Path("src").rglob("*.pyx"))]
modules.append(Extension(SHARED_UTILITIES, ["src/exactfit/_core/_cyutility.c"], extra_compile_args=["-O2", "-g0"]))
setup(
    ext_modules=cythonize(
        modules, include_path=["src"], compiler_directives=DIRECTIVES, shared_utility_qualified_name=SHARED_UTILITIES
    ),
    options={"build_ext": {"parallel": os.cpu_count()}},
)
