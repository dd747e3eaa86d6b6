"""An Alertmanager webhook that prints one line for each alert: python pager.py HOST PORT"""

import json
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer


class Pager(BaseHTTPRequestHandler):
    def do_POST(self):
        notification = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        for alert in notification["alerts"]:
            print(json.dumps({"status": alert["status"]} | alert["labels"] | alert["annotations"]))
        self.send_response(204)
        self.end_headers()

    def log_request(self, *_):
        pass


HTTPServer((sys.argv[1], int(sys.argv[2])), Pager).serve_forever()
