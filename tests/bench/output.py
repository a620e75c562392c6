"""A command that prints 50 MB, and one that prints 500 MB."""

import re
import subprocess
from pathlib import Path

from _rig import pinging, report, rig, timed
from _tools import report_calls, use


def peak_megabytes(client):
    status = Path(f"/proc/{client.process.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s+(\d+)", status)[1]) * 1024 / 1e6


with rig() as bench:
    client = bench.serve()
    use(bench, client, "bash", command="true")
    report("peak memory after a quiet command", peak_megabytes(client), "MB")
    for size in 50, 500:
        command = f"yes 'a line of a build log' | head -c {size}000000; echo the end"
        with pinging(client, f"{size} MB"):
            calls = [({"command": command}, "the end")] * 2
            report_calls(f"{size} MB of output", bench, client, "bash", calls)
        left_out = re.search(r"\[([\d,]+) characters left out", bench.model.tool_results()[-1])
        assert 0 < size * 10**6 - int(left_out[1].replace(",", "")) <= 30_000
        bare = ["sh", "-c", f"({command}) | cat > /dev/null"]
        report("  the same into cat", timed(subprocess.check_call, bare)[0])
        report("  peak memory", peak_megabytes(client), "MB")
