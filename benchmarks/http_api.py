"""What the HTTP API adds to judging a picture, and what idle clients add to a verdict's delay.

    python benchmarks/http_api.py [--pictures 100] [--seconds 40] [--clients 200]

One daemon plays a 640x480, 30 fps recording of the simulated person throughout. One of its frames,
as a JPEG file, goes to `Checker.score` here and to the API by turns. Then spells with and without
the clients alternate. Half of them send nothing, and half stop in the middle of a request.
"""

import argparse
import http.client
import json
import socket
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path
from urllib.parse import urlsplit

import cv2
import numpy as np
import zmq
from view_latency import SPELL_SECONDS, daemon, latencies, record_person

from liveness import Checker
from liveness.service.web.tokens import new_token

API = '[api]\nport = 0\ntoken_file = "token"\nrequests_per_second = 1000\n'


def picture_times(url: str, token: str, jpeg: bytes, count: int) -> dict[str, list[float]]:
    checker, direct, posted = Checker(), [], []
    checker.score(jpeg)
    with closing(http.client.HTTPConnection(urlsplit(url).netloc)) as connection:
        for _ in range(count + 1):
            start = time.perf_counter()
            state = checker.score(jpeg).state
            middle = time.perf_counter()
            connection.request("POST", "/v1/picture", jpeg, {"Authorization": f"Bearer {token}"})
            answer = json.load(connection.getresponse())
            posted.append(1000 * (time.perf_counter() - middle))
            direct.append(1000 * (middle - start))
            assert answer.get("state") == state, answer
    del direct[0], posted[0]  # the first post loads the model
    return {"Checker.score": direct, "POST /v1/picture": posted}


def verdict_delays(url: str, endpoint: str, seconds: float, clients: int) -> dict[str, list[float]]:
    alone, crowded, address = [], [], urlsplit(url)
    with zmq.Context() as context, context.socket(zmq.SUB) as subscriber:
        subscriber.rcvtimeo = 10_000
        subscriber.subscribe(b"verdict/")
        subscriber.connect(endpoint)
        for _ in range(max(round(seconds / (2 * SPELL_SECONDS)), 1)):
            alone += latencies(subscriber, SPELL_SECONDS)
            with ExitStack() as peers:
                for number in range(clients):
                    peer = socket.create_connection((address.hostname, address.port))
                    peers.enter_context(peer).sendall(
                        b"GET /v1/verdict HTTP/1.1\r\n" * (number % 2)
                    )
                crowded += latencies(subscriber, SPELL_SECONDS)
    return {"verdict, no client": alone, f"verdict, {clients} clients": crowded}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--pictures", type=int, default=100)
    parser.add_argument("--seconds", type=float, default=40, help="measured time, in all")
    parser.add_argument("--clients", type=int, default=200)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="liveness-") as name:
        folder, token = Path(name), new_token()
        (folder / "token").write_text(token)
        record_person(folder / "person")
        jpeg = cv2.imencode(".jpg", cv2.imread(folder / "person" / "0.bmp"))[1].tobytes()
        with daemon(folder, API, []) as url:
            times = picture_times(url, token, jpeg, given.pictures)
            times |= verdict_delays(url, f"ipc://{name}/door.sock", given.seconds, given.clients)
    print(f"{'':24}{'count':>8}{'median':>11}{'99th':>11}")
    for title, values in times.items():
        median, worst = np.percentile(values, [50, 99])
        print(f"{title:24}{len(values):8}{median:8.2f} ms{worst:8.2f} ms")


if __name__ == "__main__":
    main()
