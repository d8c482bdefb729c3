"""An HTTP proxy on loopback that adds latency, records requests and causes faults."""

import fcntl
import os
import re
import socket
import socketserver
import ssl
import struct
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

RESET, SHORT_BODY, STALL = "reset", "short body", "stall"
PIPE_SIZE = 1 << 20


@dataclass
class Request:
    """A fault may rewrite `head` before it is sent on."""

    head: str
    body: bytes
    sent: int = 0  # The bytes of the reply's body.

    @property
    def target(self) -> str:
        return self.head.split(" ")[1]

    def header(self, name: str) -> str:
        return header_in(self.head, name)


def header_in(head: str, name: str) -> str:
    found = re.search(rf"^{name}: *(.*?)\r$", head, re.I | re.M)
    return found[1] if found else ""


def reply(status: int, body: str = "", **headers: str) -> bytes:
    lines = [f"{name.replace('_', '-')}: {value}\r\n" for name, value in headers.items()]
    head = f"HTTP/1.1 {status} Reply\r\nContent-Length: {len(body)}\r\n{''.join(lines)}\r\n"
    return (head + body).encode()


def error(status: int, code: str, **headers: str) -> bytes:
    return reply(status, f"<Error><Code>{code}</Code></Error>", **headers)


def read_head(source: socket.socket) -> tuple[str, bytes]:
    data = b""
    while b"\r\n\r\n" not in data:
        if not (more := source.recv(4096)):
            raise ConnectionError
        data += more
    head, rest = data.split(b"\r\n\r\n", 1)
    return head.decode() + "\r\n\r\n", rest


class Connection(socketserver.BaseRequestHandler):
    server: "Proxy"

    def handle(self) -> None:
        self.server.connections += 1
        self.upstream: Any = None
        self.pipe = os.pipe()
        with suppress(OSError):
            self.request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            fcntl.fcntl(self.pipe[0], fcntl.F_SETPIPE_SZ, PIPE_SIZE)
        with suppress(OSError):
            if self.server.tls:
                self.request = self.server.tls.wrap_socket(self.request, server_side=True)
            while self.exchange():
                pass
        for end in self.pipe:
            os.close(end)
        if self.upstream:
            self.upstream.close()
        self.request.close()

    def exchange(self) -> bool:
        request = Request(*read_head(self.request))
        while len(request.body) < int(request.header("content-length") or 0):
            request.body += self.request.recv(4096)
        self.server.requests.append(request)
        time.sleep(self.server.delay)
        fault = self.server.fault(request)
        if isinstance(fault, bytes):
            self.request.sendall(fault)
        elif fault == RESET:
            self.request.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        elif fault == STALL:
            self.request.recv(1)
        else:
            self.forward(request, fault == SHORT_BODY)
        return fault not in (RESET, STALL, SHORT_BODY)

    def forward(self, request: Request, cut_short: bool) -> None:
        self.upstream = self.upstream or socket.create_connection(("127.0.0.1", self.server.to))
        self.upstream.sendall(request.head.encode() + request.body)
        head, body = read_head(self.upstream)
        while header_in(head, "transfer-encoding") and not body.endswith(b"0\r\n\r\n"):
            body += self.upstream.recv(PIPE_SIZE)
        size = 0 if request.head.startswith("HEAD") else int(header_in(head, "content-length") or 0)
        request.sent = size // 2 if cut_short else max(size, len(body))
        self.request.sendall(head.encode() + body[: request.sent])
        left = request.sent - len(body)
        while left > 0:
            if not (moved := self.relay(min(left, PIPE_SIZE))):
                raise ConnectionError
            left -= moved

    def relay(self, most: int) -> int:
        """Without TLS the bytes stay in the kernel, so that the proxy is no bottleneck."""
        if self.server.tls:
            self.request.sendall(data := self.upstream.recv(most))
            return len(data)
        left = moved = os.splice(self.upstream.fileno(), self.pipe[1], most)
        while left:
            left -= os.splice(self.pipe[0], self.request.fileno(), left)
        return moved


class Proxy(socketserver.ThreadingTCPServer):
    """`fault` gives None to pass a request on, bytes to answer it, or the name of a fault."""

    daemon_threads, request_queue_size = True, 256

    def __init__(self, to: int = 0, delay: float = 0, tls: ssl.SSLContext | None = None) -> None:
        super().__init__(("127.0.0.1", 0), Connection)
        self.to, self.delay, self.tls = to, delay, tls
        self.fault: Callable[[Request], bytes | str | None] = lambda _: None
        self.requests: list[Request] = []
        self.connections = 0
        self.host = f"127.0.0.1:{self.server_address[1]}"
        self.url = f"{'https' if tls else 'http'}://{self.host}"
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def take_requests(self) -> list[Request]:
        taken, self.requests = self.requests, []
        return taken

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()
