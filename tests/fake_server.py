"""A chat-completions server on loopback, for faults that a real one does not produce on demand."""

import contextlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from invented import chat_body

from enginegate.checks.builders import unit

SCHEMA = {"type": "object", "properties": {"unit": {"enum": ["c", "f"]}}, "required": ["unit"]}
TOOL = {"type": "function", "function": {"name": "set_unit", "parameters": SCHEMA}}


def request(number, **fields):
    messages = [{"role": "user", "content": f"Request {number}"}]
    return {"messages": messages, "tools": [TOOL], **fields}


def requests_file(path, count, **fields):
    path.write_text("".join(json.dumps(request(n, **fields)) + "\n" for n in range(count)))
    return path


def slipping(one_in):
    """Calls the tool, with a value outside its enum on one request in so many."""

    def answer(number, body):
        slips = one_in and number % one_in == 0
        return chat_body(body.get("stream"), calls=[unit("kelvin" if slips else "c")])

    return answer


class FakeServer(ThreadingHTTPServer):
    """`answer(number, body)` gives a body, a status, or a function that takes the handler."""

    daemon_threads = True
    request_queue_size = 128
    lists_models = True

    def __init__(self, answer):
        super().__init__(("127.0.0.1", 0), Handler)
        self.answer, self.asked, self.up, self.version = answer, [], True, "1"
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def handle_error(self, request, client_address):
        pass

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def reply(self, status, text, missing=0, headers=None):
        data = text.encode()
        self.send_response(status)
        for name, value in (headers or {}).items():
            self.send_header(name, value)
        self.send_header("Content-Length", str(len(data) + missing))
        self.end_headers()
        self.wfile.write(data)
        self.close_connection = bool(missing)

    def do_GET(self):
        facts = {"data": [{"id": "fake"}], "version": self.server.version}
        status = 404 if not self.server.lists_models else 200 if self.server.up else 503
        self.reply(status, json.dumps(facts if status == 200 else {}))

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        found = re.match(r"Request (\d+)", str(body["messages"][-1]["content"]))
        number = int(found[1]) if found else -1
        self.server.asked.append(number)
        answer = self.server.answer(number, body) if self.server.up else 503
        if callable(answer):
            self.close_connection = True
            with contextlib.suppress(OSError):
                answer(self)
        elif isinstance(answer, int):
            self.reply(answer, json.dumps({"error": {"message": "no"}}))
        else:
            self.reply(200, answer)
