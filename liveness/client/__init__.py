"""For door apps. It needs only pyzmq, and answers "not live" whenever it cannot be sure.

    from liveness.client import Client

    with Client() as camera:
        if camera.wait_for_live(timeout=5):
            open_the_door()

docs/clients.md is the guide.
"""

from liveness.client.protocol import Visit
from liveness.client.reading import Frame, JudgedFace, Reading
from liveness.client.subscriber import AsyncClient, Client
from liveness.errors import LivenessError

__all__ = ["AsyncClient", "Client", "Frame", "JudgedFace", "LivenessError", "Reading", "Visit"]
