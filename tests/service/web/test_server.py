"""The limits on connections that the view, the metrics and the API share."""

import http.client
import re
import resource
import socket
import threading
import time
from contextlib import ExitStack, closing, suppress

import psutil
import pytest

from liveness.config.web import MetricsConfig, ViewConfig
from liveness.service.web import metrics, server

from support.daemon import Daemon, camera_table, wait_until
from support.view import address, fetch, playing, servers

TOKEN = "a-long-enough-token_123"
BEARER = {"Authorization": f"Bearer {TOKEN}"}


def held(url):
    """The number of connections that this process's server at `url` has open."""
    port, connections = address(url)[1], psutil.Process().net_connections("tcp")
    return sum(c.laddr.port == port and c.status != "LISTEN" for c in connections)


def connect(stack, url, sent=b""):
    peer = stack.enter_context(socket.create_connection(address(url), timeout=40))
    with suppress(OSError):  # it may have been dropped already
        peer.sendall(sent)
    return peer


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(server, "IDLE_SECONDS", 1.0)
    with servers(view=ViewConfig(port=0)) as web:
        yield web


def test_an_idle_connection_is_dropped(impatient):
    with ExitStack() as stack:
        assert connect(stack, impatient.urls["view"]).recv(1) == b""


def test_a_request_that_trickles_for_ever_is_dropped(impatient):
    with ExitStack() as stack, pytest.raises(ConnectionError):
        peer = connect(stack, impatient.urls["view"], b"GET / HTTP/1.1\r\nX-Slow: ")
        for _ in range(400):
            time.sleep(0.1)
            peer.sendall(b"a")


def test_a_browser_that_never_reads_holds_up_nobody_and_is_dropped(impatient):
    url = impatient.urls["view"]
    request = f"GET /?{url.partition('?')[2]} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode()
    with ExitStack() as stack, playing(impatient):
        connect(stack, url, request * 1000)  # far more answers than the buffers hold
        assert fetch(url, "/state").json["camera"] == "front"
        wait_until(lambda: held(url) == 0)


def test_idle_connections_take_no_thread_and_give_way_to_real_clients():
    with servers(metrics=MetricsConfig(port=0)) as web, ExitStack() as stack:
        url, threads = web.urls["metrics"], threading.active_count()
        scraper = stack.enter_context(closing(http.client.HTTPConnection(*address(url))))
        scraper.request("GET", "/metrics")
        scraper.getresponse().read()
        idle = [connect(stack, url) for _ in range(3 * metrics.MAX_CONNECTIONS)]
        assert fetch(url, "/metrics").status == 200
        assert held(url) <= metrics.MAX_CONNECTIONS
        assert threading.active_count() == threads
        assert idle[0].recv(1) == b""
        scraper.request("GET", "/metrics")  # on the connection that it had
        assert scraper.getresponse().status == 200


@pytest.fixture
def many_descriptors():
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= hard < 4096:
        pytest.skip("needs 4,096 descriptors")
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 4096), hard))
    yield
    resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))


def test_verdicts_flow_past_thousands_of_idle_and_slow_clients(scene_model, many_descriptors):
    camera = camera_table("simulated:person=60", model=scene_model, loop=True)
    config = f"{camera}[view]\nport = 0\n[metrics]\nport = 0\n[api]\nport = 0\n"
    limited = ("sh", "-c", 'ulimit -n 1024 && exec "$@"', "sh")
    with (
        Daemon(config, env={"LIVENESS_API_TOKEN": TOKEN}, prefix=limited) as daemon,
        ExitStack() as stack,
    ):
        daemon.wait_for_log("token is in")
        view, scrape, api = re.findall(r"http://\S+", daemon.log)
        listener = daemon.listen()
        listener.wait_for(state="live")
        began = time.time()

        head = f" HTTP/1.1\r\nHost: door\r\nAuthorization: Bearer {TOKEN}\r\n".encode()
        for url in view, scrape, api:
            for _ in range(1000):
                connect(stack, url)
        for _ in range(150):
            connect(stack, api, b"GET /v1/verdict" + head)  # never finished
        for _ in range(25):
            connect(stack, api, b"GET /v1/events" + head + b"\r\n")  # never read
            connect(stack, api, b"POST /v1/clip" + head + b"Content-Length: 999\r\n\r\nsome")

        def live_over_http():
            answer = fetch(api, "/v1/verdict", BEARER, wait=5, allow_recording="true")
            return answer.json.get("state") == "live"

        wait_until(live_over_http)
        assert fetch(view, "/").status == fetch(scrape, "/metrics").status == 200
        assert psutil.Process(daemon.process.pid).num_fds() < 400
        daemon.listen().wait_for(state="live")  # a new subscriber finds room too
        listener.wait_for(state="live")
        counts = [message["delivery"]["count"] for message in listener.matching(began)]
        assert counts == list(range(counts[0], counts[-1] + 1))
        assert daemon.camera().outages == 0
        assert daemon.stop() == 0
        assert "Traceback" not in daemon.log
