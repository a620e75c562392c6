"""A stream at a model's pace: the delay from the server's write to the client's read."""

import statistics
import time

from _rig import rig
from _turns import cpu_ms, started, stream, words

PAUSE_SECONDS = 0.005  # 200 deltas a second


class Arrivals(list):
    """Stands in for a client's `received`, and notes when each word came."""

    def __init__(self):
        self.times = []

    def append(self, message):
        now, event = time.perf_counter(), message.get("params", {}).get("event", {})
        if event.get("type") == "assistant/chunk":
            self.times += [now] * event["data"]["chunk"]["text"].count(" ")


def measure(bench, client, count):
    sent, pieces = [], words(count)

    def pause():
        time.sleep(PAUSE_SECONDS)
        sent.append(time.perf_counter())

    bench.model.script(stream([part for piece in pieces for part in (pause, piece)]))
    client.new_session()
    client.received, used = Arrivals(), cpu_ms(client.process.pid)
    assert client.run()["text"] == "".join(pieces)
    cpu = (cpu_ms(client.process.pid) - used) / count
    delays = [(came - left) * 1000 for left, came in zip(sent, client.received.times, strict=True)]
    median, p99 = statistics.median(delays), statistics.quantiles(delays, n=100)[98]
    print(
        f"{count:>5,} deltas: delay {median:.2f} ms at the median, {p99:.2f} at the 99th "
        f"percentile, {max(delays):.1f} at worst; {cpu:.2f} ms of CPU each"
    )


with rig() as bench, started(bench) as client:
    client.run()
    for count in (200, 2000):
        measure(bench, client, count)
