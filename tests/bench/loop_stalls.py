"""The longest stall of the daemon's event loop, as a plugin that wakes every millisecond sees it.

The CPU time is the loop's own in one such gap, and so does not grow on a busy machine.
"""

import json

from _rig import call, report, rig
from _turns import STEPS, burst, started, steps, words

WATCH = """
import asyncio, time

def apply(ctx):
    from turngate.api import TURN_STOPPING, Stop
    worst = [0, 0]

    def tick(*before):
        now = time.perf_counter(), time.thread_time()
        worst[:] = [max(most, (b - a) * 1000) for most, a, b in zip(worst, before or now, now)]
        asyncio.get_running_loop().call_later(0.001, tick, *now)

    @ctx.on(TURN_STOPPING)
    async def publish(_):
        await asyncio.sleep(0.005)
        with open(%r, "w") as file:
            file.write(str(worst))
        worst[:] = 0, 0
        return Stop()

    tick()
"""


def measure(name, text="Go."):
    figures.unlink(missing_ok=True)
    client.new_session()
    result = client.run(text)
    assert result["reason"]["kind"] == "completed", result["reason"]
    ms, cpu = json.loads(figures.read_text())
    report(f"longest stall, {name}", ms, f"ms{cpu:>8.1f} ms of CPU")
    return result["text"]


with rig() as bench:
    figures = bench.folder / "figures"
    bench.home.mkdir()
    (bench.home / "watch.py").write_text(WATCH % str(figures))
    rows = [{"insert": [{"id": "watch", "name": "./watch.py"}]}]
    rows += [{"id": "model", "config": {"contextWindow": 10_000_000}}]
    (bench.home / "config.yml").write_text(json.dumps(rows))
    with started(bench) as client:
        with steps(bench, "bash", 1):
            measure("the first turn, with its imports")
        for count in (20_000, 200_000):
            bench.model.script(burst(pieces := words(count)))
            assert measure(f"a burst of {count:,} deltas") == "".join(pieces)
        for count in STEPS:
            with steps(bench, "bash", count):
                measure(f"{count} shell steps")
        for size in (100, 1000):
            text = "a line of some text\n" * 50 * size
            measure(f"a prompt of {size:,} kB", text)
            assert json.dumps(text)[1:-2] in json.dumps(bench.model.requests[-1])
            bench.model.script(call("write", file_path=f"{size}.out", content=text))
            measure(f"a write of {size:,} kB")
            assert (bench.workspace / f"{size}.out").read_text() == text
