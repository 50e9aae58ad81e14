"""The part of GitHub's API for issues that `notify` uses."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

TOKEN = "ghs_madeUpForTests"


class FakeGitHub(HTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.issues, self.comments = [], []
        url = f"http://127.0.0.1:{self.server_port}"
        self.env = {"GITHUB_API_URL": url, "GITHUB_REPOSITORY": "a/b", "GITHUB_TOKEN": TOKEN}
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        issues, allowed = self.server.issues, self.headers["Authorization"] == f"Bearer {TOKEN}"
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"] or 0)) or "{}")
        _, _, number = self.path.partition("/repos/a/b/issues/")
        answer = issues
        if allowed and self.command == "PATCH":
            issues[int(number) - 1] |= body
        elif allowed and number.endswith("/comments"):
            self.server.comments.append(body["body"])
        elif allowed and self.command == "POST":
            issues.append(answer := body | {"number": len(issues) + 1})
        self.send_response(200 if allowed else 403)
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    do_POST = do_PATCH = do_GET
