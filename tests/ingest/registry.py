"""A stand-in for the schema registry's HTTP interface."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        answer = self.server.answers.get(self.path.partition("?")[0])
        status, answer = (
            (200, answer) if answer else (404, {"error_code": 40403, "message": "none"})
        )
        if self.server.login and self.headers["Authorization"] != self.server.login:
            status, answer = 401, {"error_code": 401, "message": "no"}
        if self.server.failure:
            status, answer = self.server.failure, {}
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    def log_message(self, *_):
        pass


@contextmanager
def serving(answers, tls=None):
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.answers = answers
        server.login = server.failure = None
        server.url = f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
