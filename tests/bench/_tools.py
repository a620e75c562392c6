"""What the benchmarks of tools share: a tree of files, and a timed call."""

import os
import statistics
import time
from pathlib import Path

from _rig import call, report, say


def plant(root, files):
    """Twenty files a folder. Each defines `value_N`, and every thousandth is Markdown."""
    for number in range(files):
        folder = root / f"package{number // 1000}" / f"module{number // 20}"
        if number % 20 == 0:
            folder.mkdir(parents=True)
        name = f"file{number}.{'py' if number % 1000 else 'md'}"
        (folder / name).write_text(f"value_{number} = 1\n" + "print('a line of code')\n" * 40)


def use(bench, client, tool, /, **arguments):
    """Milliseconds from the model's call to its next request, and the result that it got."""
    marks = []

    def marked(reply):
        return lambda _: marks.append(time.perf_counter()) or reply

    bench.model.script(marked(call(tool, **arguments)), marked(say("done")))
    client.run()
    return (marks[1] - marks[0]) * 1000, bench.model.tool_results()[-1]


def cpu_ms(client):
    """Of the daemon itself, so far. Linux only."""
    fields = Path(f"/proc/{client.process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) * 1000 / os.sysconf("SC_CLK_TCK")


def report_calls(name, bench, client, tool, cases):
    """The median over `(arguments, part of the result)` pairs, with the daemon's CPU a turn."""
    times, before = [], cpu_ms(client)
    for arguments, expected in cases:
        ms, result = use(bench, client, tool, **arguments)
        assert expected in result, result[:500]
        times.append(ms)
    cpu = (cpu_ms(client) - before) / len(times)
    report(name, statistics.median(times), f"ms  ({cpu:.0f} ms of CPU)")
