#!/bin/bash
# Runs the network's and the kernels' tests for aarch64 under qemu-user: Debian's arm64 Python and
# the aarch64 wheels, with the kernels cross-compiled under the flags of setup.py.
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
python -c 'import sys, tomllib
print(*tomllib.load(sys.stdin.buffer)["project"]["dependencies"], sep="\n")
' < "$project/pyproject.toml" > "$work/requirements"
[ -d "$work/packages" ] || python -m pip install --quiet --target "$work/packages" --no-compile \
    --no-warn-conflicts --only-binary :all: --python-version "$version" \
    --platform=manylinux_2_{17..36}_aarch64 --platform manylinux2014_aarch64 \
    --requirement "$work/requirements" psutil scikit-image pytest pytest-timeout hypothesis

rm -rf "$work/tree" && mkdir -p "$work/tree" "$work/kernels"
cp -r "$project"/{liveness,tests,pyproject.toml} "$work/tree"
cp -r "$project/models" "$work/tree/liveness/shipped"
flags=$(sed -n 's/^FLAGS = //p' "$project/setup.py" | tr -d '[]",')
for source in "$project"/ext/*.pyx; do
    name=$(basename "$source" .pyx)
    kernel=$work/kernels/$name.cpython-${version/./}-aarch64-linux-gnu.so
    [ "$source" -nt "$kernel" ] || continue
    python -m cython --module-name "liveness.kernels.$name" -I "$project" "$source" -o "$work/$name.c"
    aarch64-linux-gnu-gcc -shared -fPIC $flags -fopt-info-vec-optimized="$work/$name.vectorised" \
        -I "$root/usr/include/$python" -idirafter "$root/usr/include" "$work/$name.c" -o "$kernel"
    echo "$name: $(grep -c 'loop vectorized' "$work/$name.vectorised") loops vectorised"
done
cp "$work"/kernels/*.so "$work/tree/liveness/kernels"

cd "$work/tree"
declare -A PARTS=([cortex-a53]=0xd03 [cortex-a76]=0xd0b)
emulated() { # CPU ARGUMENTS...; the network is prepared under emulation too
    # ONNX Runtime reads /proc/cpuinfo, and crashes on the host's. qemu looks below the root first.
    mkdir -p "$root/proc"
    for ((number = 0; number < $(nproc --all); number++)); do
        printf '%s\t: %s\n' processor $number 'CPU implementer' 0x41 'CPU architecture' 8 \
            'CPU variant' 0x0 'CPU part' "${PARTS[$1]}" 'CPU revision' 4
        echo
    done > "$root/proc/cpuinfo"
    XDG_DATA_HOME=$work/data XDG_DATA_DIRS=$work/data \
        PYTHONHOME=$root/usr PYTHONPATH=$work/tree:$work/packages \
        qemu-aarch64-static -cpu "$1" -L "$root" "$root/usr/bin/$python" "${@:2}"
}
emulated cortex-a53 -c 'import platform; print(platform.machine())'
# ONNX Runtime has other 8-bit kernels for a CPU with dot products, as the Cortex-A76 is.
for cpu in cortex-a53 cortex-a76; do
    emulated $cpu -m pytest -q --timeout 3000 \
        tests/model/test_network_store.py::test_the_prepared_network_follows_the_published_one \
        tests/model/test_confirmation.py::test_the_shipped_models_scores_are_pinned
done
emulated cortex-a53 -m pytest -q --timeout 3000 tests/features tests/detection/test_{patches,pyramid}.py
