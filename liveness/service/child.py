"""Starting a process that talks to the supervisor over a socket, as its standard input."""

import os
import socket
import subprocess
import sys
from collections.abc import Mapping


def start_child(
    module: str, variables: Mapping[str, str]
) -> tuple[subprocess.Popen[bytes], socket.socket]:
    """Return the process, and the supervisor's end of its socket."""
    ours, theirs = socket.socketpair()
    with theirs:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", module],
            stdin=theirs.fileno(),
            stdout=subprocess.DEVNULL,
            env={**os.environ, **variables},
            process_group=0,  # Ctrl-C is for the supervisor
        )
    return process, ours
