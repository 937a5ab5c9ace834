"""A stand-in for the Kubernetes API on loopback, for the faults that a real one seldom shows."""

import contextlib
import json
import queue
import ssl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from support.tools import need

PAGE_PODS = 2


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        api, query = self.server, dict(parse_qsl(urlsplit(self.path).query))
        status = 200 if self.headers["Authorization"] == f"Bearer {api.token}" else 401
        if status == 200 and api.refusals and api.refusals[0][0] in query:
            status = api.refusals.pop(0)[1]
        api.requests.append({**query, "status": status})
        self.send_response(status)
        self.end_headers()
        with contextlib.suppress(OSError):
            if status == 200:
                self.watch() if "watch" in query else self.page(int(query.get("continue", 0)))

    def page(self, start):
        pods, end = self.server.pods, start + PAGE_PODS
        metadata = {"resourceVersion": "10", "continue": str(end) if pods[end:] else ""}
        self.wfile.write(json.dumps({"metadata": metadata, "items": pods[start:end]}).encode())

    def watch(self):
        while event := self.server.events.get():
            line = json.dumps(event).encode() + b"\n"
            # In two reads, as a network may deliver it.
            self.wfile.write(line[:20])
            self.wfile.write(line[20:])


class PodApi(ThreadingHTTPServer):
    """Put events in `events`, or None to end the watch. `refusals` holds (parameter, status)."""

    def __init__(self, directory, pods):
        super().__init__(("127.0.0.1", 0), Handler)
        self.directory, self.pods = directory, pods
        self.events, self.requests, self.refusals = queue.Queue(), [], []
        self.rotate_token("first")
        certificate, key = directory / "ca.crt", directory / "key"
        subprocess.run(
            [need("openssl"), "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=api"]
            + ["-addext", "subjectAltName=IP:127.0.0.1", "-out", certificate, "-keyout", key],
            check=True,
            capture_output=True,
        )
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(certificate, key)
        self.socket = context.wrap_socket(self.socket, server_side=True)

    def rotate_token(self, token):
        self.token = token
        (self.directory / "token").write_text(token + "\n")

    def watches(self):
        return [r for r in self.requests if "watch" in r and r["status"] == 200]

    @property
    def options(self):
        return [
            *("--set", f"kubernetes.api_url=https://127.0.0.1:{self.server_port}"),
            *("--set", f"kubernetes.service_account_directory={self.directory}"),
            *("--set", "kubernetes.node_name=node-1"),
        ]

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.events.put(None)
        self.shutdown()
        self.server_close()
