"""A shell step in the sandbox, in a small and a large workspace, with undo's snapshots."""

import statistics
import time

from _rig import call, pinging, report, rig, say, timed
from _tools import cpu_ms, plant, use

STEPS = 7
SETTLING_SECONDS = 2  # younger files and folders are always read again
# Only the sandbox hides the secret, and only a snapshot lets the diff show the new file.
COMMAND = "cat .env > made{}; cat .env"


def steps(bench, client, name, pause):
    """From each of the model's calls to its next request, when it thinks for `pause` seconds."""
    asked, answered = [], []

    def paced(reply):
        def answer(_):
            asked.append(time.perf_counter())
            time.sleep(pause)
            answered.append(time.perf_counter())
            return reply

        return answer

    made = [call("bash", command=COMMAND.format(f"-{pause}-{n}")) for n in range(STEPS)]
    bench.model.script(*map(paced, [*made, say("done")]))
    client.new_session(permissions="workspace-write")
    before = cpu_ms(client)
    client.run()
    cpu = (cpu_ms(client) - before) / STEPS
    assert ["Hidden by" in result for result in bench.model.tool_results()] == [True] * STEPS
    assert len(client.call("session/diff", sessionId=client.session)["files"]) == STEPS
    ms = statistics.median(asked[n + 1] - answered[n] for n in range(STEPS)) * 1000
    report(name, ms, f"ms  ({cpu:.0f} ms of CPU)")


for files in 2_000, 20_000:
    with rig() as bench:
        plant(bench.workspace, files)
        (bench.workspace / ".env").write_text("KEY=1\n")
        time.sleep(SETTLING_SECONDS)
        client = bench.serve()
        client.new_session(permissions="workspace-write")
        with pinging(client, f"{files:,} files"):
            ms, (_, result) = timed(use, bench, client, "bash", command="cat .env")
            assert "Hidden by" in result, result
            report(f"{files:,} files: the first turn ever", ms)
            steps(bench, client, f"{files:,} files: a step, back to back", 0)
            steps(bench, client, f"{files:,} files: a step, after 0.5 s of thought", 0.5)
