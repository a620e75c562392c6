"""A plain JSON-RPC client of a real process. It shares no code with the daemon's wire."""

import contextlib
import itertools
import json
import subprocess
import threading
import time
from concurrent.futures import Future

PATIENCE = 30


class RpcError(Exception):
    def __init__(self, code, message):
        super().__init__(message)
        self.code = code


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.005)
    return value


class Client:
    """Answers the daemon's requests from `handlers`, each in a thread.

    A request with no handler stays unanswered until the test calls `respond`.
    """

    def __init__(self, argv, env, cwd, stderr_path):
        self.lines = "lines" in argv
        self.cwd, self._stderr_path = cwd, stderr_path
        with open(stderr_path, "ab") as stderr:
            pipe = subprocess.PIPE
            self.process = subprocess.Popen(
                argv, stdin=pipe, stdout=pipe, stderr=stderr, env=env, cwd=cwd
            )
        self.received = []
        self.session = None
        self._hooks = {}
        self.handlers = {"hook/invoke": lambda params: self._hooks[params["id"]](params)}
        self.reading = threading.Event()
        self.reading.set()
        self._ids, self._futures, self._writing = itertools.count(1), {}, threading.Lock()
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    @property
    def stderr(self):
        return self._stderr_path.read_text()

    def write(self, data):
        with self._writing:
            self.process.stdin.write(data)
            self.process.stdin.flush()

    def frame(self, body):
        return body + b"\n" if self.lines else b"Content-Length: %d\r\n\r\n%b" % (len(body), body)

    def send(self, **message):
        self.write(self.frame(json.dumps({"jsonrpc": "2.0", **message}).encode()))

    def notify(self, method, /, **params):
        self.send(method=method, params=params)

    def respond(self, request, result):
        self.send(id=request["id"], result=result)

    def start(self, method, /, **params):
        """Send a request; the future has its `id`."""
        future = Future()
        future.id = next(self._ids)
        self._futures[future.id] = future
        self.send(id=future.id, method=method, params=params)
        return future

    def call(self, method, /, **params):
        return self.start(method, **params).result(PATIENCE)

    def initialize(self, params=None, **capability):
        capabilities = {"experimental": {"turngate": capability}}
        reply = self.call("initialize", **{"capabilities": capabilities, **(params or {})})
        self.notify("initialized")
        return reply

    def new_session(self, **params):
        self.session = self.call("session/new", **{"cwd": str(self.cwd), **params})["sessionId"]
        return self.session

    def start_turn(self, text="Go.", **params):
        return self.start(
            "turn/run", **{"sessionId": self.session or self.new_session(), "input": text, **params}
        )

    def run(self, text="Go.", **params):
        """One turn of the current session, which is made if there is none."""
        return self.start_turn(text, **params).result(PATIENCE)

    def hook(self, event, handler, id=None, **options):
        """`handler` is given the params of `hook/invoke`; anything else is the fixed answer."""
        id = id or f"hook-{len(self._hooks) + 1}"
        self._hooks[id] = handler if callable(handler) else lambda _: handler
        self.call("hook/register", id=id, event=event, **options)

    def approve(self, decision="allow", **fields):
        self.handlers["approval/request"] = lambda _: {"decision": decision, **fields}

    def messages(self, method):
        return [message for message in self.received[:] if message.get("method") == method]

    def params(self, method):
        return [message["params"] for message in self.messages(method)]

    def wait_for(self, method, count=1):
        """The `count`th message of this method."""
        return wait_until(lambda: self.messages(method)[count - 1 :])[0]

    def events(self, kind=None):
        """The session events seen so far; with `kind`, the data of that type's."""
        events = [params["event"] for params in self.params("session/event")]
        return [e["data"] for e in events if e["type"] == kind] if kind else events

    def wait_for_event(self, kind, count=1):
        return wait_until(lambda: self.events(kind)[count - 1 :])[0]

    def close(self):
        self.reading.set()
        with contextlib.suppress(OSError):
            self.process.stdin.close()
        try:
            return self.process.wait(PATIENCE)
        finally:
            self.process.kill()
            self._reader.join(PATIENCE)
            self.process.stdout.close()

    def _read(self):
        while self.reading.wait() and (body := self._read_frame()):
            message = json.loads(body)
            self.received.append(message)
            if "method" not in message and (future := self._futures.pop(message["id"], None)):
                if error := message.get("error"):
                    future.set_exception(RpcError(error["code"], error["message"]))
                else:
                    future.set_result(message["result"])
            elif "id" in message and message.get("method") in self.handlers:
                threading.Thread(target=self._answer, args=(message,), daemon=True).start()
        for future in list(self._futures.values()):
            future.set_exception(EOFError(f"the daemon is gone: {self.stderr}"))

    def _read_frame(self):
        stdout = self.process.stdout
        line = stdout.readline()
        if self.lines or not line:
            return line
        assert line.startswith(b"Content-Length: "), f"not a frame: {line!r}"
        stdout.readline()
        length = int(line.split()[1])
        return body if len(body := stdout.read(length)) == length else None

    def _answer(self, request):
        try:
            answer = {"result": self.handlers[request["method"]](request["params"])}
        except Exception as error:
            answer = {"error": {"code": -32603, "message": str(error)}}
        with contextlib.suppress(OSError, ValueError):  # the test has closed the pipe
            self.send(id=request["id"], **answer)
