"""A compacted session of 300 MB among 2,000 small ones."""

from _rig import median_ms, pinging, report, rig, timed, usage

from harness.stores import filling, huge, turn

with rig() as bench:
    with filling(bench.home) as add:
        for _ in range(2000):
            add(bench.workspace, turn(1))
        session = add(bench.workspace, huge(300))
    client = bench.serve()
    report("session/list", median_ms(client.call, "session/list"), goal=20)
    with pinging(client, "meanwhile"):
        report("attach", timed(client.call, "session/attach", sessionId=session)[0], goal=200)
        ms, result = timed(client.run, sessionId=session)
        assert result["reason"]["kind"] == "completed"
        report("the first turn", ms)
        report("a page of events", timed(client.call, "session/events", sessionId=session)[0])
        report("first search", timed(client.call, "session/list", query="last prompt")[0])
        report("the daemon's memory", usage(client)[0], "MB")
        report("fork", timed(client.call, "session/fork", sessionId=session)[0])
        report("delete", timed(client.call, "session/delete", sessionId=session)[0])
