"""Runs the bridge: for `liveness mqtt`, or in a thread of the daemon for `[mqtt]`."""

import logging
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from liveness.client.connection import Daemon
from liveness.client.feed import Feed
from liveness.config.mqtt import MqttConfig
from liveness.errors import LivenessError
from liveness.mqtt.bridge import Bridge, Snapshots
from liveness.mqtt.broker import Broker, Credentials
from liveness.mqtt.site import Identity, SiteClaim, SiteTaken
from liveness.mqtt.topics import Topics

log = logging.getLogger(__name__)
RETRY_SECONDS = 3.0
STOP_SECONDS = 1.0


class Runner:
    """`state` is the folder in which the bridge may remember which site it is."""

    def __init__(
        self,
        config: MqttConfig,
        daemon: Daemon,
        state: Path,
        camera: str | None = None,
        snapshots: Snapshots | None = None,
    ) -> None:
        self._config, self._daemon, self._state, self._camera = config, daemon, state, camera
        self._snapshots = snapshots if config.snapshots else None
        self._credentials = Credentials.read(config)
        self.stopping = threading.Event()

    def run(self) -> None:
        """Bridge until `stopping` is set. Raises LivenessError if it cannot begin."""
        config = self._config
        while not self.stopping.is_set():
            with Feed(self._daemon, self._camera, config.allow_recording, visits=True) as feed:
                identity = Identity(self._state, feed.endpoint, self._camera)
                site = config.site or identity.site(socket.gethostname())
                try:
                    self._bridge(feed, site, identity)
                except SiteTaken as taken:
                    if config.site or taken.by_twin or identity.has_moved:
                        raise
                    identity.move()
                    log.warning(
                        "another host is the site %r; this is %r", site, identity.site(site)
                    )

    def keep_running(self) -> None:
        """Like `run`, but a failure is logged once and tried again."""
        logged = None
        while not self.stopping.is_set():
            try:
                self.run()
            except (LivenessError, OSError) as error:
                if logged != (logged := str(error)):
                    log.error("%s; trying again", error)
            self.stopping.wait(RETRY_SECONDS)

    def _bridge(self, feed: Feed, site: str, identity: Identity) -> None:
        config = self._config
        topics = Topics(site, config.prefix, config.discovery_prefix)
        broker = Broker(config, self._credentials, topics.status)
        claim = SiteClaim(broker, topics, identity.id, chosen=bool(config.site))
        bridge = Bridge(feed, broker, claim, topics, config, self._snapshots)
        with broker:
            try:
                while not self.stopping.is_set():
                    bridge.step()
                bridge.step()  # the visit that the daemon's stop has ended
            finally:
                bridge.withdraw()


@contextmanager
def serving(
    config: MqttConfig, endpoint: str, state: Path, snapshots: Snapshots | None = None
) -> Iterator[None]:
    """Bridge in a thread, as a subscriber of `endpoint`. A door starts without its broker."""
    if config.snapshots and snapshots is None:
        raise LivenessError("mqtt.snapshots: there are none to send; set audit.snapshots too")
    runner = Runner(config, Daemon(endpoint), state, snapshots=snapshots)
    thread = threading.Thread(target=runner.keep_running, name="mqtt", daemon=True)
    thread.start()
    try:
        yield
    finally:
        runner.stopping.set()
        thread.join(STOP_SECONDS)
