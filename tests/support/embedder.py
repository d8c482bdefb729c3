"""A service on loopback that embeds texts, in OpenAI's protocol and in TEI's."""

import json
import threading
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

Reply = tuple[int, dict[str, str], Any]  # A status, headers, and JSON or bytes.


class Handler(BaseHTTPRequestHandler):
    server: "Embedder"
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def do_POST(self) -> None:
        asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        texts = asked["input" if self.path.endswith("/embeddings") else "inputs"]
        self.server.requests.append((self.path, self.headers["Authorization"], asked))
        answer: Any = [list(map(float, vector)) for vector in self.server.embed(texts)]
        if "input" in asked:  # The protocol allows any order.
            answer = {"data": [{"index": i, "embedding": v} for i, v in enumerate(answer)][::-1]}
        status, headers, body = self.server.fault(answer) or (200, {}, answer)
        if status == 200:
            self.server.answered.extend(texts)
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content-Length": str(len(content)), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)
        self.close_connection = "Content-Length" in headers

    def log_message(self, *_: Any) -> None:
        pass


class Embedder(ThreadingHTTPServer):
    """`fault` gets the right answer, and gives another reply or None."""

    request_queue_size = 64

    def __init__(self, embed: Callable[[list[str]], Any]) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.embed, self.url = embed, f"http://127.0.0.1:{self.server_address[1]}"
        self.fault: Callable[[Any], Reply | None] = lambda _: None
        self.requests: list[tuple[str, str | None, Any]] = []
        self.answered: list[str] = []
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def handle_error(self, *_: Any) -> None:
        """A client that has given up is no error here."""

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()
