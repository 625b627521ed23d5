"""`liveness mqtt`: the bridge to an MQTT broker and Home Assistant."""

from __future__ import annotations

import logging
import os
import signal
import socket
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click

from liveness.cli.common.options import FILE, Number
from liveness.cli.common.subscribing import allow_recording_option, daemon_options

if TYPE_CHECKING:
    from liveness.client.connection import Daemon

PASSWORD_VARIABLE = "LIVENESS_MQTT_PASSWORD"


@click.command("mqtt", context_settings={"show_default": True})
@daemon_options
@click.option(
    "--broker", "url", metavar="URL", default="mqtt://localhost", help="mqtts:// for TLS."
)
@click.option("--username", help="The login at the broker.")
@click.option("--password-file", type=FILE, help=f"Holds the password; or set {PASSWORD_VARIABLE}.")
@click.option("--ca-file", type=FILE, help="The broker's CA certificate, in place of the system's.")
@click.option("--site", help="Tells this bridge from others.  [default: the host's name]")
@click.option("--prefix", default="liveness", help="The first level of the topics.")
@click.option("--discovery-prefix", default="homeassistant", help="Home Assistant's.")
@click.option("--names", metavar="TOPIC", help="Where a recogniser, such as Frigate, sends names.")
@click.option(
    "--window",
    type=Number(0.2, 5),
    default=1.0,
    help="Seconds before a name's timestamp from which the face must have been live.",
)
@click.option("--min-score", type=Number(0, 1), default=0.9, help="Ignore names scored below this.")
@allow_recording_option
def command(
    daemon: Daemon,
    camera: str | None,
    url: str,
    username: str | None,
    password_file: Path | None,
    ca_file: Path | None,
    site: str | None,
    prefix: str,
    discovery_prefix: str,
    names: str | None,
    window: float,
    min_score: float,
    allow_recording: bool,
) -> None:
    """Carry a daemon's verdicts to an MQTT broker, with Home Assistant discovery."""
    from liveness.client.feed import Feed
    from liveness.mqtt.bridge import Bridge
    from liveness.mqtt.broker import Broker, BrokerConfig, read_password
    from liveness.mqtt.names import NamesConfig
    from liveness.mqtt.topics import Topics

    logging.basicConfig(level=logging.INFO, format="%(message)s")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    password = read_password(password_file) if password_file else os.getenv(PASSWORD_VARIABLE)
    topics = Topics(site or socket.gethostname(), prefix, discovery_prefix)
    broker = Broker(BrokerConfig(url, username, password or None, ca_file), topics.status)
    with suppress(KeyboardInterrupt), Feed(daemon, camera, allow_recording) as feed:
        bridge = Bridge(
            feed, broker, topics, NamesConfig(names, window, min_score) if names else None
        )
        with broker:
            try:
                while True:
                    bridge.step()
            finally:
                bridge.withdraw()
