"""A door app under watch, and a model that lets only faults stand between a face and `live`."""

import dataclasses
import threading
import time

from msgspec.structs import replace

from liveness.client import Client
from liveness.client.protocol import LIFETIME
from liveness.model.bounds import Bounds
from liveness.model.file import load_model, save_model
from liveness.simulation.scene import Act, Scene

from support.daemon import wait_until


def save_lenient(model, path):
    """Copy a model, with bounds that every face passes."""
    model, low = load_model(model), Bounds(-101, -100)
    confirmer = dataclasses.replace(model.confirmer, bounds=low)
    save_model(replace(model, bounds=low, fusion=None, confirmer=confirmer), path)
    return path


def moving_person(size=(640, 480)):
    """Return a function from a time to a frame."""
    scene = Scene([Act("person", 1e9)], size)
    return scene.frame_at


class Door:
    """Asks a real client 100 times a second, and notes the monotonic times at which it was open."""

    def __init__(self, endpoint, **options):
        self.client = Client(endpoint, allow_recording=True, **options)
        self.open_at, self._asking = [], True
        self._thread = threading.Thread(target=self._ask, daemon=True)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._asking = False
        self._thread.join()
        self.client.close()

    def _ask(self):
        while self._asking:
            asked = time.monotonic()
            if self.client.latest().live:
                self.open_at.append(asked)
            time.sleep(0.01)

    def wait_until_open(self, explain=lambda: ""):
        """Return when it next opens."""
        since = time.monotonic()
        return wait_until(lambda: next((t for t in self.open_at if t > since), 0), explain=explain)

    def assert_shut(self, fault, seconds=1.0):
        """No `live` outlasts its expiry: from a lifetime after `fault`, it stays shut."""
        time.sleep(max(fault + LIFETIME + seconds - time.monotonic(), 0))
        assert not [at - fault for at in self.open_at if at > fault + LIFETIME]
