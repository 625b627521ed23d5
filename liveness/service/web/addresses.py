"""Listening on a configured address, and naming it so that a person can open it."""

import fcntl
import socket
from contextlib import suppress

from liveness.errors import LivenessError

_BACKLOG = 1024
"""Connections that wait there take no descriptor."""
_SIOCGIFADDR = 0x8915
"""netdevice(7): fills a `struct ifreq`, whose IPv4 address lies at bytes 20 to 23."""


def listen(section: str, host: str, port: int) -> socket.socket:
    """Return a non-blocking listener. A name that has both kinds of address gets its IPv4 one."""
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        family, *_, address = min(found, key=lambda entry: entry[0] != socket.AF_INET)
        listener = socket.create_server(
            address, family=family, backlog=_BACKLOG, dualstack_ipv6=family == socket.AF_INET6
        )
    except (OSError, ValueError) as error:
        raise LivenessError(f"{section}: cannot listen on {host} port {port}: {error}") from error
    listener.setblocking(False)
    return listener


def base_urls(host: str, port: int) -> list[str]:
    """Return where a listener can be reached. One on every interface gives loopback first."""
    hosts = dict.fromkeys(["127.0.0.1", *_own_addresses()]) if host in ("0.0.0.0", "::") else [host]
    return [f"http://[{name}]:{port}" if ":" in name else f"http://{name}:{port}" for name in hosts]


def _own_addresses() -> list[str]:
    addresses = []
    with suppress(OSError), socket.socket(type=socket.SOCK_DGRAM) as handle:
        for _, name in socket.if_nameindex():
            with suppress(OSError):  # the interface has no IPv4 address
                answer = fcntl.ioctl(handle, _SIOCGIFADDR, name.encode().ljust(40, b"\0"))
                addresses.append(socket.inet_ntoa(answer[20:24]))
    return addresses
