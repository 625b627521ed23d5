"""What can stand between the daemon and a camera, on loopback: a slow link, and a web server."""

import contextlib
import http.server
import socket
import socketserver
import ssl
import threading
import time
from urllib.parse import urlsplit


class _Serving:
    def __enter__(self):
        self._server.daemon_threads = True
        threading.Thread(target=self._server.serve_forever, args=[0.05], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()


class Link(_Serving):
    """Relays TCP to `url`. It can hold back the first answer and limit the bytes a second."""

    def __init__(self, url, first_answer=0.0):
        self.bytes_a_second, self.carried, self.requests, self.connections = None, 0, b"", 0
        link, port = self, urlsplit(url).port

        class Handler(socketserver.BaseRequestHandler):
            def handle(self):
                link.connections += 1
                self.request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                with contextlib.suppress(OSError), socket.socket() as camera:
                    camera.connect(("127.0.0.1", port))
                    asking = [self.request, camera]
                    threading.Thread(target=link._ask, args=asking, daemon=True).start()
                    time.sleep(first_answer)
                    link._answer(camera, self.request)

        self._server = socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler)
        self.url = url.replace(f":{port}", f":{self._server.server_address[1]}")

    def _ask(self, client, camera):
        with contextlib.suppress(OSError):
            while data := client.recv(4096):
                self.requests += data
                camera.sendall(data)
            camera.shutdown(socket.SHUT_RDWR)

    def _answer(self, camera, client):
        free = 0.0
        while data := camera.recv(1400):
            if rate := self.bytes_a_second:
                free = max(free, time.monotonic() - 0.05) + len(data) / rate
                time.sleep(max(free - time.monotonic(), 0))
            self.carried += len(data)
            client.sendall(data)


class WebServer(_Serving):
    """Calls `answer(request)` for each GET, over TLS if given a certificate and its key."""

    def __init__(self, answer, tls=None):
        self.requests = requests = []

        class Handler(http.server.BaseHTTPRequestHandler):
            def do_GET(self):
                requests.append(self.headers)
                with contextlib.suppress(OSError):
                    answer(self)

        self._server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.address = f"{'https' if tls else 'http'}://127.0.0.1:{self._server.server_port}"
        if tls:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*tls)
            self._server.socket = context.wrap_socket(self._server.socket, server_side=True)


def page(status, kind="text/html", body=b"", headers=""):
    """Return an `answer` that is always the same."""
    head = f"HTTP/1.0 {status} -\r\nContent-Type: {kind}\r\nContent-Length: {len(body)}\r\n"
    return lambda request: request.wfile.write(f"{head}{headers}\r\n".encode() + body)
