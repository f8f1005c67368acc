"""Build every Cython module under src/, and the vector tiles once for each instruction set."""

import os
import shlex
import sys
import sysconfig
from distutils.unixccompiler import UnixCCompiler
from pathlib import Path

import numpy as np
from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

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


class BuildForWindows(build_ext):
    """Microsoft's compiler has no vector extensions, so this uses the Clang of `ziglang`, or the one that CC names."""

    def build_extensions(self) -> None:
        # Without a target, Zig would compile for this very processor.
        clang = os.environ.get("CC") or f'"{sys.executable}" -m ziglang cc -target x86_64-windows-gnu'
        command = [word.strip('"') for word in shlex.split(clang, posix=False)]
        default, self.compiler = self.compiler, UnixCCompiler()
        self.compiler.set_executables(compiler_so=[*command, "-DMS_WIN64"], linker_so=[*command, "-shared", "-s"])
        self.compiler.macros = default.macros
        self.compiler.set_include_dirs(default.include_dirs)
        self.compiler.set_libraries(default.libraries)
        self.compiler.set_library_dirs([path for path in default.library_dirs if Path(path).is_dir()])
        super().build_extensions()


def extension(source: Path) -> Extension:
    """A module `name.pyx` is linked with the C files of `csrc/name/`, if that folder exists."""
    tiles = Path("csrc") / source.stem.lstrip("_")
    return Extension(
        ".".join(source.relative_to("src").with_suffix("").parts),
        [str(source), *sorted(map(str, tiles.glob("*.c")))],
        depends=sorted(map(str, [*Path("csrc").glob("*.h"), *tiles.glob("*.h")])) if tiles.exists() else [],
        include_dirs=["csrc"],
        define_macros=[("NPY_NO_DEPRECATED_API", "NPY_2_0_API_VERSION")],
        extra_compile_args=FLAGS,
    )


modules = [extension(source) for source in sorted(Path("src").rglob("*.pyx"))]
modules.append(Extension(SHARED_UTILITIES, ["src/exactfit/_core/_cyutility.c"], extra_compile_args=["-O2", "-g0"]))
setup(
    ext_modules=cythonize(
        modules, include_path=["src"], compiler_directives=DIRECTIVES, shared_utility_qualified_name=SHARED_UTILITIES
    ),
    include_dirs=[np.get_include()],  # not on each module, so that a cross-build can give its own
    cmdclass={"build_ext": BuildForWindows} if sysconfig.get_platform() == "win-amd64" else {},
    options={"build_ext": {"parallel": os.cpu_count()}},
)
