import collections
import contextlib
import http.client
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

_HOP_HEADERS = {"connection", "content-length", "date", "server", "transfer-encoding"}


class Relay:
    """Stands before an SQS server and counts calls. It drops them while `down`, and refuses them while `throttling`."""

    def __init__(self, port):
        self.calls = collections.Counter()
        self.down = False
        self.throttling = False
        self._upstream = port

    def __enter__(self):
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), type("Handler", (_Handler,), {"relay": self}))
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def forward(self, path, headers, body):
        """Return status, headers and body, or None to hang up."""
        self.calls[headers["X-Amz-Target"].rpartition(".")[2]] += 1
        if self.down:
            return None
        if self.throttling:
            return 400, [], json.dumps({"__type": "RequestThrottled", "message": "Slow down"}).encode()
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self._upstream)) as connection:
            connection.request("POST", path, body, dict(headers))
            reply = connection.getresponse()
            answer = reply.status, reply.getheaders(), reply.read()
        # An outage also loses the replies to calls that took effect.
        return None if self.down else answer


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        with contextlib.suppress(OSError, http.client.HTTPException):
            answer = self.relay.forward(self.path, self.headers, self.rfile.read(int(self.headers["Content-Length"])))
            if answer:
                status, headers, body = answer
                self.send_response(status)
                for name, value in headers:
                    if name.lower() not in _HOP_HEADERS:
                        self.send_header(name, value)
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

    def log_message(self, *_):
        pass
