"""A stand-in for Hugging Face on loopback, which serves folders as repositories."""

import hashlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

TOKEN = "hf_a_token_for_tests"


class Hub:
    def __init__(self):
        self.repositories = {}  # An id and a branch, and the folder there.
        self.fetched = []
        self.open = threading.Event()  # While it is clear, weights stop halfway.
        self.open.set()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.hub = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()

    def close(self):
        self.open.set()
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
        allowed = "private" not in repository or self.headers["Authorization"] == f"Bearer {TOKEN}"
        if not allowed or (repository, "main") not in hub.repositories:
            return self._reply(401, b"{}", {"X-Error-Code": "RepoNotFound"})
        if (repository, revision or "main") not in hub.repositories:
            return self._reply(404, b"{}", {"X-Error-Code": "RevisionNotFound"})
        folder, commit = hub.repositories[repository, revision or "main"]
        if listing:
            files = [str(p.relative_to(folder)) for p in sorted(folder.rglob("*")) if p.is_file()]
            info = {"id": repository, "sha": commit, "siblings": [{"rfilename": f} for f in files]}
            return self._reply(200, json.dumps(info).encode(), {})
        content = (folder / name).read_bytes()
        if self.command == "GET":
            hub.fetched.append(name)
        headers = {"X-Repo-Commit": commit, "ETag": hashlib.sha1(content).hexdigest()}
        return self._reply(200, content, headers, pause=name.endswith(".gguf"))

    do_HEAD = do_GET

    def _reply(self, status, content, headers, pause=False):
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(content)}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(content[: len(content) // 2])
            if pause:
                self.server.hub.open.wait()
            self.wfile.write(content[len(content) // 2 :])

    def log_message(self, *_):
        pass
