"""A stand-in for Hugging Face on loopback, which serves folders as repositories.

A repository with "private" in its id is hidden without the token. One with "gated" is listed, but
its files need the token.
"""

import hashlib
import json
import re
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

TOKEN = "hf_a_token_for_tests"


class Hub:
    def __init__(self):
        self.repositories = {}  # An id and a branch, and the folder there.
        self.cards = {}  # An id, and what the hub reads from its model card.
        self.fetched = []  # The files that were downloaded.
        self.ranges = []  # Each file of which a range was asked for, and the bytes sent.
        self.takes_ranges = True
        self.trouble = None  # Given a request's method, path and range: a status, "stall" or None.
        self.closed = threading.Event()
        self.open = threading.Event()  # While it is clear, weights stop halfway.
        self.open.set()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.hub = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()

    def close(self):
        self.open.set()
        self.closed.set()
        self._server.shutdown()
        self._server.server_close()

    def publish(self, repository, folder, branch="main"):
        commit = hashlib.sha1(f"{repository} {folder}".encode()).hexdigest()
        self.repositories[repository, branch] = self.repositories[repository, commit] = (
            folder,
            commit,
        )
        return commit


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub, path = self.server.hub, unquote(self.path.partition("?")[0])
        listing = re.fullmatch(r"/api/models/([^/]+/[^/]+)(?:/revision/(.+))?()", path)
        match = listing or re.fullmatch(r"/([^/]+/[^/]+)/resolve/([^/]+)/(.+)", path)
        repository, revision, name = match.groups() if match else ("", "", "")
        trouble = hub.trouble and hub.trouble(self.command, path, self.headers["Range"])
        if trouble == "stall":
            return hub.closed.wait()
        if trouble:
            return self._reply(trouble, b"<html>Not the hub</html>", {})
        has_token = self.headers["Authorization"] == f"Bearer {TOKEN}"
        allowed = "private" not in repository or has_token
        if not allowed or (repository, "main") not in hub.repositories:
            return self._reply(401, b"{}", {"X-Error-Code": "RepoNotFound"})
        if (repository, revision or "main") not in hub.repositories:
            return self._reply(404, b"{}", {"X-Error-Code": "RevisionNotFound"})
        folder, commit = hub.repositories[repository, revision or "main"]
        if listing:
            files = [str(p.relative_to(folder)) for p in sorted(folder.rglob("*")) if p.is_file()]
            info = {"id": repository, "sha": commit, "siblings": [{"rfilename": f} for f in files]}
            return self._reply(200, json.dumps(info | hub.cards.get(repository, {})).encode(), {})
        if "gated" in repository and not has_token:
            return self._reply(401, b"{}", {"X-Error-Code": "GatedRepo"})
        content = (folder / name).read_bytes()
        headers = {"X-Repo-Commit": commit, "ETag": hashlib.sha1(content).hexdigest()}
        if hub.takes_ranges and (asked := self.headers["Range"]):
            first, last = asked.removeprefix("bytes=").split("-")
            piece = content[int(first) : int(last or len(content)) + 1]
            hub.ranges.append((name, len(piece)))
            span = f"bytes {first}-{int(first) + len(piece) - 1}/{len(content)}"
            return self._reply(206 if piece else 416, piece, headers | {"Content-Range": span})
        if self.command == "GET":
            hub.fetched.append(name)
        return self._reply(200, content, headers, pause=name.endswith(".gguf"))

    do_HEAD = do_GET

    def _reply(self, status, content, headers, pause=False):
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(content)}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "GET":
            return
        with suppress(ConnectionError):  # A client may leave before the end.
            self.wfile.write(content[: len(content) // 2])
            if pause:
                self.server.hub.open.wait()
            self.wfile.write(content[len(content) // 2 :])

    def log_message(self, *_):
        pass
