"""Builds the Cython kernels, and puts `models/` inside the wheel as `liveness.shipped`."""

from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, find_packages, setup

# No -march, so that a wheel runs on any machine of its kind: kernels/_targets.pxd adds AVX2 where
# the CPU has it. No fused multiply-add, so that all machines round alike.
FLAGS = ["-O3", "-g0", "-ffp-contract=off", "-fno-math-errno", "-fno-trapping-math"]
KERNELS = [
    Extension(f"liveness.kernels.{source.stem}", [str(source)], extra_compile_args=FLAGS)
    for source in sorted(Path("ext").glob("*.pyx"))
]

setup(
    packages=[*find_packages(include=["liveness*"]), "liveness.shipped"],
    package_dir={"liveness.shipped": "models"},
    package_data={"": ["*.npz", "*.md", "*.pyi", "py.typed", "assets/*"]},
    ext_modules=cythonize(KERNELS, build_dir="build/cython"),
)
