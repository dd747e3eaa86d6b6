"""The HTTP endpoints: /metrics, /healthz and /readyz."""

import errno
import logging
import socket
import threading
from collections.abc import Callable, Mapping
from http import HTTPStatus
from socketserver import ThreadingTCPServer

from prometheus_client import CollectorRegistry, MetricsHandler

from worker.errors import UserError

log = logging.getLogger(__name__)

Check = Callable[[], str | None]  # Says what is wrong, if anything.


class Server(ThreadingTCPServer):
    allow_reuse_address = True
    daemon_threads = True

    def __init__(
        self, host: str, port: int, registry: CollectorRegistry, checks: Mapping[str, Check]
    ) -> None:
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        self.checks = checks
        super().__init__((host, port), _Handler.factory(registry))
        self.port: int = self.socket.getsockname()[1]
        reachable = {"": "127.0.0.1", "0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
        self.url = f"http://{f'[{reachable}]' if ':' in host else reachable}:{self.port}/metrics"
        threading.Thread(target=self.serve_forever, args=[0.2], name="metrics", daemon=True).start()

    def handle_error(self, request: object, client_address: object) -> None:
        log.debug("A request to the metrics port failed", exc_info=True)

    def close(self) -> None:
        self.shutdown()
        self.server_close()


def listen(
    host: str, ports: range, registry: CollectorRegistry, checks: Mapping[str, Check]
) -> Server:
    """Serves on the first of the ports that is free."""
    for port in ports:
        try:
            server = Server(host, port, registry, checks)
        except OSError as error:
            if error.errno == errno.EADDRINUSE and port != ports[-1]:
                continue
            raise UserError(
                f"cannot serve metrics on {host}:{port}: {error.strerror}. "
                "Change metrics.port or metrics.host; port 0 takes any that is free."
            ) from None
        if port != ports[0]:
            log.warning("Port %d is taken, so metrics are on port %d", ports[0], port)
        break
    return server


class _Handler(MetricsHandler):
    server: Server
    timeout = 10  # A silent client gives its thread back.

    def do_GET(self) -> None:
        path = self.path.partition("?")[0]
        if path == "/metrics":
            super().do_GET()
        elif path not in self.server.checks:
            self._reply(HTTPStatus.NOT_FOUND, f"Try /metrics, {', '.join(self.server.checks)}")
        elif problem := self.server.checks[path]():
            self._reply(HTTPStatus.SERVICE_UNAVAILABLE, problem)
        else:
            self._reply(HTTPStatus.OK, "ok")

    def _reply(self, status: HTTPStatus, text: str) -> None:
        self.send_response(status)
        self.send_header("Content-Type", "text/plain; charset=utf-8")
        self.end_headers()
        self.wfile.write(f"{text}\n".encode())
