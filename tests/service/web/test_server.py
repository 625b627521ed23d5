"""The limits on connections that the view, the metrics and the API share."""

import http.client
import socket
import threading
import time
from contextlib import ExitStack, closing, suppress

import psutil
import pytest

from liveness.config.web import MetricsConfig, ViewConfig
from liveness.service.web import metrics, server

from support.daemon import wait_until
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
