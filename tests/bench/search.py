"""`grep` and `glob` in a large tree, against bare ripgrep."""

import os
import statistics
import subprocess

from _rig import pinging, report, rig, timed
from _tools import plant, report_calls

REPEATS = 5


def bare(name, folder, flags, lines):
    argv, env = ["rg", "--no-config", "--hidden", *flags, "./"], {"PATH": os.environ["PATH"]}
    runs = [timed(subprocess.check_output, argv, cwd=folder, env=env) for _ in range(REPEATS)]
    assert all(output.count(b"\n") == lines for _, output in runs)
    report(name, statistics.median(ms for ms, _ in runs))


for files in 5_000, 50_000:
    with rig() as bench:
        plant(bench.workspace, files)
        client = bench.serve()
        client.new_session(permissions="ask")  # the default, which looks out for secrets
        greps = [({"pattern": f"value_{n} "}, f"file{n}.py:1:") for n in range(1, REPEATS + 1)]
        globs = [({"pattern": "**/*.md"}, f"file{files - 1000}.md")] * REPEATS
        with pinging(client, f"{files:,} files"):
            report_calls(f"{files:,} files: grep", bench, client, "grep", greps)
            bare("  bare rg", bench.workspace, ["-n", "value_1 "], 1)
            report_calls(f"{files:,} files: glob", bench, client, "glob", globs)
            bare("  bare rg --files", bench.workspace, ["--files", "-g*.md"], files // 1000)
