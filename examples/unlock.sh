#!/bin/sh
# Run this once a badge or PIN has been accepted, to insist that someone is really at the door.
# Options, such as --camera front, go to `liveness check`.
liveness check --timeout 5 "$@" >/dev/null
status=$?
case $status in
    0) echo "unlocking" ;; # switch the relay here
    1) echo "no live face: staying locked" ;;
    *) echo "no answer from the daemon: staying locked" ;;
esac
exit $status
