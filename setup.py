"""Compiles every ``.pyx`` file of the package; metadata is in pyproject.toml.

``NATIVEML_SANITIZE=1`` adds bounds checks and the address and undefined-behaviour
sanitizers. .ci/sanitize builds and tests that way.
"""

import os
import sys
import sysconfig
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

SANITIZE = os.environ.get("NATIVEML_SANITIZE") == "1"

# Free-threaded Python has no stable ABI that Cython can target.
STABLE_ABI = not sysconfig.get_config_var("Py_GIL_DISABLED")

# From 3.12 the headers skip counting references to None, True and False, which breaks
# 3.11. So a wheel is for the Python that built it, and later ones.
OLDEST_PYTHON = f"cp3{sys.version_info.minor}"

# Holds Cython's memoryview code, which would otherwise be most of every module.
SHARED_MODULE = "nativeml._cython_runtime"

DIRECTIVES = {
    "language_level": 3,
    "boundscheck": SANITIZE,
    "initializedcheck": SANITIZE,
    "wraparound": False,
    "cdivision": True,
    "show_performance_hints": not SANITIZE,
    "auto_pickle": False,
    "freethreading_compatible": True,
}

# Fused multiply-add rounds differently, which is enough to flip a tied split.
ARITHMETIC = ["-ffp-contract=off", "-fno-math-errno", "-fno-trapping-math"]
SANITIZERS = [
    "-fsanitize=address,undefined,float-cast-overflow",
    "-fno-sanitize-recover=all",
    # Python's own flags define signed overflow, which MSVC does not.
    "-fno-wrapv",
]

if sys.platform == "win32":
    compile_flags, link_flags = ["/O2", "/fp:precise"], []
elif SANITIZE:
    compile_flags, link_flags = ["-O1", "-g1", *ARITHMETIC, *SANITIZERS], SANITIZERS
else:
    compile_flags, link_flags = ["-O3", "-funroll-loops", "-g0", *ARITHMETIC], []

# A change of directives alone does not make Cython write its C files again.
build_dir = "build/sanitized" if SANITIZE else "build"


def extension(name: str, sources: list[str]) -> Extension:
    return Extension(
        name,
        sources,
        include_dirs=["nativeml"],
        depends=[header.as_posix() for header in Path("nativeml").rglob("*.h")],
        extra_compile_args=compile_flags,
        extra_link_args=link_flags,
        define_macros=[("Py_LIMITED_API", "0x030B0000")] if STABLE_ABI else [],
        py_limited_api=STABLE_ABI,
    )


kernels = [
    extension(".".join(source.with_suffix("").parts), [source.as_posix()])
    for source in sorted(Path("nativeml").rglob("*.pyx"))
]

setup(
    ext_modules=cythonize(
        [extension(SHARED_MODULE, []), *kernels],
        build_dir=build_dir,
        compiler_directives=DIRECTIVES,
        shared_utility_qualified_name=SHARED_MODULE,
    ),
    options={
        "build": {"build_base": build_dir},
        "build_ext": {"parallel": os.cpu_count()},
        "bdist_wheel": {"py_limited_api": OLDEST_PYTHON} if STABLE_ABI else {},
    },
)
