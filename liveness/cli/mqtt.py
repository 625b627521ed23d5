"""`liveness mqtt`: the bridge to an MQTT broker and Home Assistant."""

from __future__ import annotations

import logging
import signal
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import click

from liveness.cli.common.options import FILE, Number
from liveness.cli.common.subscribing import allow_recording_option, daemon_options

if TYPE_CHECKING:
    from liveness.client.connection import Daemon


@click.command("mqtt", context_settings={"show_default": True})
@daemon_options
@click.option("--broker", metavar="URL", default="mqtt://localhost", help="mqtts:// for TLS.")
@click.option("--username", help="The login at the broker.")
@click.option(
    "--password-file", type=FILE, help="Holds the password; or set LIVENESS_MQTT_PASSWORD."
)
@click.option("--ca-file", type=FILE, help="The broker's CA certificate, in place of the system's.")
@click.option("--site", help="Tells this bridge from others.  [default: the host's name]")
@click.option("--prefix", default="liveness", help="The first level of the topics.")
@click.option("--discovery-prefix", default="homeassistant", help="Home Assistant's.")
@click.option("--names", metavar="TOPIC", help="Where a recogniser, such as Frigate, sends names.")
@click.option(
    "--window",
    type=Number(0.2, 5),
    default=1.0,
    help="Seconds before a name's timestamp from which no other face may have been there.",
)
@click.option("--min-score", type=Number(0, 1), default=0.9, help="Ignore names scored below this.")
@allow_recording_option
def command(daemon: Daemon, camera: str | None, **settings: Any) -> None:
    """Carry a daemon's verdicts to an MQTT broker, with Home Assistant discovery."""
    import platformdirs

    from liveness.config.mqtt import MqttConfig
    from liveness.errors import LivenessError
    from liveness.mqtt.runner import Runner

    logging.basicConfig(level=logging.INFO, format="%(message)s")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    for key in ("password_file", "ca_file"):
        settings[key] = settings[key] and str(settings[key])
    settings["names"] = settings["names"] or None
    try:
        config = MqttConfig(**settings)
    except ValueError as error:
        raise LivenessError(str(error)) from None
    with suppress(KeyboardInterrupt):
        Runner(config, daemon, platformdirs.user_state_path("liveness"), camera).run()
