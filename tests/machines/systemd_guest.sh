#!/bin/bash
# Runs as root inside the throwaway guest of systemd.sh. Never run it on a machine that you keep.
set -Eeu
[ -e /mnt/folders ] && systemd-detect-virt --quiet --vm || exit 1
trap 'journalctl -u liveness --no-pager -o cat | tail -60' ERR

number=0
while read -r folder; do
    mkdir -p "$folder"
    mount -t 9p -o trans=virtio,ro,cache=loose,msize=512000 "host$((number++))" "$folder"
done < /mnt/folders
chmod o+x /root # in case Python lives there: the subscribers below have to start it
ln -s "$(cat /mnt/program)" /usr/local/bin/liveness
cd /

check() { # NAME COMMAND...: passes once the command succeeds
    local name=$1 deadline=$((SECONDS + 180))
    shift
    until "$@" > /tmp/output 2>&1; do
        [ $SECONDS -lt $deadline ] || { echo "FAILED: $name"; tail -3 /tmp/output; return 1; }
        sleep 0.5
    done
    echo "ok: $name"
}
says() { "${@:2}" 2>&1 | tee /dev/stderr | grep -q -- "$1"; }
logged() { journalctl -u liveness -o cat | grep -- "$1"; }
as() { runuser -u "$1" -- "${@:2}"; }
verdict() { says "$1" as member timeout 30 liveness watch --json; }
property() { systemctl show liveness --value -p "$1"; }
restarted() { [ "$(property NRestarts)" = "$1" ] && systemctl is-active liveness; }
no_processes() { ! pgrep -u liveness; }
plug_in() { modprobe vivid node_types=0x1 num_inputs=1 && udevadm settle; }

plug_in
cat > /tmp/service.toml <<TOML
[[camera]]
source = "$(echo /dev/v4l/by-path/*-video-index0)"
format = "YUYV"
size = [650, 490]
fps = 15
# Below the picture's clock nothing moves or needs scanning, so an emulated CPU keeps up.
region = [0, 240, 240, 240]
TOML
if [ -e /mnt/model.npz ]; then
    install -m 644 /mnt/model.npz /opt/model.npz
    echo 'model = "/opt/model.npz"' >> /tmp/service.toml
fi
printf '[view]\n[metrics]\n[api]\n' >> /tmp/service.toml

(umask 077 && liveness service install --config /tmp/service.toml --network-from /mnt)
useradd -G liveness member
useradd outsider
check "the service is ready" systemctl is-active liveness
check "a member of the group reads a verdict" verdict '"no_face".*"origin": "camera"'
check "the granted format is logged" logged 'gives YUYV 640x480 at 15 fps (asked for 650x490)'
LIVENESS_API_TOKEN=$(cat /var/lib/liveness/api.token)
export LIVENESS_API_TOKEN
check "the network judges a posted print" says spoof python3 /mnt/http_api.py /mnt/print.jpg
check "at a lower priority than the camera" says '^ *10$' ps -u liveness -o ni=
check "an outsider reads nothing" \
    says "no daemon" as outsider liveness check --connect ipc:///run/liveness/verdicts.sock
check "a member cannot control it" says "administrator only" as member liveness service status
check "a member cannot read the config" says denied as member cat /etc/liveness/service.toml
check "a second user of the camera is told" \
    says "camera is busy" liveness run --publish ipc:///tmp/second
check "doctor sees the camera" says "ok  *frame rate" liveness doctor
check "no core dumps" grep 'core file size  *0 ' "/proc/$(property MainPID)/limits"
systemd-analyze security liveness --threshold=20 | tail -1

echo nonsense >> /etc/liveness/service.toml
systemctl reload liveness
check "a bad reload is refused" logged "the old config stays"
check "and the old config serves" verdict '"no_face"'
liveness keygen /etc/liveness/daemon.key > /dev/null
chown liveness /etc/liveness/daemon.key
sed -i 's/^region.*/rotation = 90\nregion = [0, 240, 200, 400]/; /nonsense/d' /etc/liveness/service.toml
printf '[remote]\nendpoint = "tcp://127.0.0.1:5570"\nkey = "daemon.key"\n' >> /etc/liveness/service.toml
systemctl reload liveness
check "a good reload is applied" logged "judging 200x400"
check "its remote socket is bound" bash -c ': < /dev/tcp/127.0.0.1/5570'

v4l2-ctl --set-ctrl osd_text_mode=2 # without its clock, the test picture stands still
check "a frozen camera is down" verdict '"camera_down"'
check "and called frozen" logged "repeats one frame"
v4l2-ctl --set-ctrl osd_text_mode=0
check "and comes back" verdict '"no_face"'

echo vivid.0 > /sys/bus/platform/drivers/vivid/unbind
check "an unplugged camera is down" verdict '"unplugged"'
check "and has been let go of" modprobe -r vivid
plug_in
check "and comes back" verdict '"no_face"'

restarted 0 > /dev/null
kill -STOP "$(property MainPID)"
check "the watchdog restarts a stuck loop" restarted 1
check "and says so" logged "Watchdog timeout"
check "verdicts follow" verdict '"no_face"'

systemctl stop liveness
check "a stop is clean" test "$(property Result)" = success
check "and leaves no process" no_processes
touch /var/lib/liveness/calibration/door.npz
liveness service uninstall
check "uninstall removes the unit" says not-found property LoadState
check "and keeps the calibration" test -e /var/lib/liveness/calibration/door.npz
echo "all passed"
