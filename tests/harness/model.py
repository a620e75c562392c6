"""A strict, scripted Chat Completions server on loopback."""

import itertools
import json
import threading
from collections import deque
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

_ids = itertools.count(1)


@dataclass
class Raw:
    """A response. Each of `parts` is bytes to send, or a function to call before going on."""

    parts: list
    status: int = 200
    headers: dict = field(default_factory=dict)


def sse(*events):
    return b"".join(
        b"data: %b\n\n" % (event if isinstance(event, bytes) else json.dumps(event).encode())
        for event in events
    )


def delta(finish=None, **fields):
    return {"choices": [{"index": 0, "delta": fields, "finish_reason": finish}]}


def _ending(finish, prompt_tokens=10):
    usage = {"choices": [], "usage": {"prompt_tokens": prompt_tokens, "completion_tokens": 2}}
    return sse(delta(finish), usage, b"[DONE]")


def say(*pieces, finish="stop", prompt_tokens=10):
    """A text reply. A function among the pieces is called at that point of the stream."""
    parts = [piece if callable(piece) else sse(delta(content=piece)) for piece in pieces]
    return Raw([*parts, _ending(finish, prompt_tokens)])


def calls(*pairs, prompt_tokens=10):
    """A reply with these `(name, arguments)` calls. Arguments given as a string go as they are."""
    listed = [
        {
            "index": index,
            "id": f"call_{next(_ids)}",
            "function": {"name": name, "arguments": a if isinstance(a, str) else json.dumps(a)},
        }
        for index, (name, a) in enumerate(pairs)
    ]
    return Raw([sse(delta(tool_calls=listed)) + _ending("tool_calls", prompt_tokens)])


def call(name, /, **arguments):
    return calls((name, arguments))


def history_problem(messages):
    """Why a strict server would refuse this history."""
    unanswered = []
    for message in messages:
        if message["role"] == "tool":
            if not unanswered or unanswered.pop(0) != message["tool_call_id"]:
                return f"a result out of place: {message['tool_call_id']}"
        elif unanswered:
            break
        for made in message.get("tool_calls") or []:
            unanswered.append(made["id"])
            try:
                json.loads(made["function"]["arguments"])
            except ValueError:
                return f"arguments that are not JSON: {made['id']}"
    return f"calls without results: {unanswered}" if unanswered else None


class Model:
    """Requests with tools take the script's next reply; a function there is given the request.

    Past the script's end the reply is `fallback`. Requests without tools get `side_reply`.
    """

    def __init__(self):
        self.requests, self.side_requests, self.headers, self.refusals = [], [], [], []
        self.fallback, self.side_reply = say("done"), say("A title")
        self._script = deque()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler, bind_and_activate=False)
        self._server.model, self._server.request_queue_size = self, 256
        self._server.server_bind()
        self._server.server_activate()
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def script(self, *replies):
        self._script.extend(replies)

    def answer(self, request):
        if problem := history_problem(request.get("messages", [])):
            self.refusals.append(problem)
            return Raw([json.dumps({"error": {"message": problem}}).encode()], status=400)
        if request.get("tools"):
            self.requests.append(request)
            reply = self._script.popleft() if self._script else self.fallback
        else:
            self.side_requests.append(request)
            reply = self.side_reply
        return reply(request) if callable(reply) else reply

    def tool_results(self):
        """What the model was told of its calls, in the last request."""
        return [m["content"] for m in self.requests[-1]["messages"] if m["role"] == "tool"]

    def close(self):
        self._server.shutdown()
        self._server.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        try:
            super().handle()
        except ConnectionError:
            self.close_connection = True  # the daemon cancelled, or was killed

    def do_POST(self):
        length = int(self.headers["Content-Length"])
        if len(body := self.rfile.read(length)) < length:
            raise ConnectionResetError
        self.server.model.headers.append({"path": self.path, **self.headers})
        reply = self.server.model.answer(json.loads(body))
        self.send_response(reply.status)
        kind = "text/event-stream" if reply.status == 200 else "application/json"
        for name, value in {"Content-Type": kind, **reply.headers}.items():
            self.send_header(name, value)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for part in reply.parts:
            if callable(part):
                part()
            elif part:
                self.wfile.write(b"%x\r\n%b\r\n" % (len(part), part))
        self.wfile.write(b"0\r\n\r\n")

    def log_message(self, *_):
        pass
