#!/bin/bash
# Boots Debian in QEMU, with real systemd and the kernel's `vivid` test camera, and runs
# systemd_guest.sh there against the installation of `liveness` that is on PATH.
#
#   sudo env PATH="$PATH" tests/machines/systemd.sh WORK_FOLDER [MODEL]
#
# Needs a Debian x86-64 host with mmdebstrap, e2fsprogs and qemu-system-x86. The image is built
# once in WORK_FOLDER. The guest has no network, and sees the host's Python read-only.
# ACCEL=kvm is much faster, where KVM works.
set -euo pipefail
work=$(realpath -m "$1")
here=$(dirname "$(realpath "$0")")
mkdir -p "$work/job"

if [ ! -e "$work/disk" ]; then
    rm -rf "$work/root"
    mmdebstrap --variant=minbase \
        --include=systemd-sysv,udev,kmod,dbus,procps,python3,v4l-utils,linux-image-amd64 \
        "$(. /etc/os-release && echo "$VERSION_CODENAME")" "$work/root"
    cp -L "$work/root/vmlinuz" "$work/root/initrd.img" "$work"
    cat > "$work/root/etc/systemd/system/job.service" <<'UNIT'
[Unit]
After=multi-user.target
SuccessAction=poweroff-force
FailureAction=poweroff-force
[Service]
ExecStart=sh -c 'mount -t 9p -o trans=virtio job /mnt && bash /mnt/guest.sh > /mnt/result 2>&1'
UNIT
    mkfs.ext4 -q -d "$work/root" "$work/disk" 2G
    rm -rf "$work/root"
fi

rm -f "$work/job/"*
cp "$here/systemd_guest.sh" "$work/job/guest.sh"
[ $# -lt 2 ] || cp "$2" "$work/job/model.npz"
python -c 'import shutil, sys
from huggingface_hub import hf_hub_download
from liveness.model.network_store import REPOSITORY, REVISION, WEIGHTS
shutil.copy(hf_hub_download(REPOSITORY, WEIGHTS, revision=REVISION), sys.argv[1])
' "$work/job"
cp "$here/../released/print.jpg" "$here/../../examples/http_api.py" "$work/job"
command -v liveness > "$work/job/program"
python -c 'import sys, liveness, pathlib
print(*sorted({sys.prefix, sys.base_prefix, str(pathlib.Path(liveness.__file__).parents[1])} - {"/usr"}), sep="\n")
' > "$work/job/folders"
shares=() number=0
while read -r folder; do
    shares+=(-virtfs "local,path=$folder,mount_tag=host$((number++)),security_model=none,readonly=on")
done < "$work/job/folders"

timeout 1500 qemu-system-x86_64 -accel "${ACCEL:-tcg}" -cpu max -smp 1 -m 2G -nic none \
    -display none -serial "file:$work/console" -no-reboot \
    -kernel "$work/vmlinuz" -initrd "$work/initrd.img" \
    -append "root=/dev/vda rw console=ttyS0 panic=1 systemd.wants=job.service" \
    -drive "file=$work/disk,format=raw,if=virtio,snapshot=on" \
    -virtfs "local,path=$work/job,mount_tag=job,security_model=none" "${shares[@]}"
cat "$work/job/result"
grep -qx "all passed" "$work/job/result"
