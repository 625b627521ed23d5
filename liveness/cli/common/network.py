"""Getting the network before a daemon starts."""

import subprocess
import sys


def fetch_if_absent() -> None:
    """Fetch in a process of its own, whose memory the daemon then does not keep.

    If that fails it says why, and the daemon answers `network_missing` until it is mended.
    """
    from liveness.model import network_store

    if network_store.is_absent():
        code = "from liveness.model.network_store import fetch_or_exit; fetch_or_exit()"
        subprocess.run([sys.executable, "-P", "-c", code], stdin=subprocess.DEVNULL, check=False)
