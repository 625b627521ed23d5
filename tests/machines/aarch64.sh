#!/bin/bash
# Runs the kernels' tests for aarch64 under qemu-user: Debian's arm64 Python and the aarch64 wheels,
# with the kernels cross-compiled under the flags of setup.py.
#
#   tests/machines/aarch64.sh WORK_FOLDER
#
# Needs a Debian host with mmdebstrap, qemu-user-static, gcc-aarch64-linux-gnu and
# libc6-dev-arm64-cross, and this project's development environment on PATH.
set -euo pipefail
work=$(realpath -m "$1")
project=$(realpath "$(dirname "$0")/../..")
root=$work/root
mkdir -p "$work"

[ -d "$root" ] || mmdebstrap --variant=extract --architectures=arm64 --skip=check/qemu \
    --include=python3,libpython3-dev,libstdc++6 \
    "$(. /etc/os-release && echo "$VERSION_CODENAME")" "$root"
python=$(readlink "$root/usr/bin/python3")
version=${python#python}
[ -d "$work/packages" ] || python -m pip install --quiet --target "$work/packages" --no-compile \
    --no-warn-conflicts --only-binary :all: --python-version "$version" \
    --platform manylinux_2_28_aarch64 --platform manylinux2014_aarch64 \
    numpy 'opencv-python-headless>=5,<6' msgspec scikit-image pytest pytest-timeout hypothesis

rm -rf "$work/tree" && mkdir -p "$work/tree/tests"
cp -r "$project/liveness" "$project/pyproject.toml" "$work/tree"
cp "$project"/tests/{test_{lbp,patches,features,sheet,products}.py,golden_features.json} "$work/tree/tests"
# The real conftest.py needs dlib.
grep -E '^from hypothesis|^settings\.' "$project/tests/conftest.py" > "$work/tree/tests/conftest.py"
flags=$(sed -n 's/^FLAGS = //p' "$project/setup.py" | tr -d '[]",')
for source in "$project"/ext/*.pyx; do
    name=$(basename "$source" .pyx)
    python -m cython --module-name "liveness.kernels.$name" -I "$project" "$source" -o "$work/$name.c"
    aarch64-linux-gnu-gcc -shared -fPIC $flags -fopt-info-vec-optimized="$work/$name.vectorised" \
        -I "$root/usr/include/$python" -idirafter "$root/usr/include" "$work/$name.c" \
        -o "$work/tree/liveness/kernels/$name.cpython-${version/./}-aarch64-linux-gnu.so"
    echo "$name: $(grep -c 'loop vectorized' "$work/$name.vectorised") loops vectorised"
done

cd "$work/tree"
emulated() {
    PYTHONHOME=$root/usr PYTHONPATH=$work/tree:$work/packages \
        qemu-aarch64-static -cpu cortex-a53 -L "$root" "$root/usr/bin/$python" "$@"
}
emulated -c 'import platform; print(platform.machine())'
emulated -m pytest -q --timeout 3000 tests
