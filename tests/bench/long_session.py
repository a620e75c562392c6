"""Attaching to a stored session of 100,000 events, in a new daemon."""

from _rig import pinging, report, rig, timed

from harness.stores import filling, turn

with rig() as bench:
    with filling(bench.home) as add:
        session = add(bench.workspace, (e for n in range(1, 1001) for e in turn(n, chunks=94)))
    client = bench.serve()
    with pinging(client, "while attaching"):
        ms, info = timed(client.call, "session/attach", sessionId=session)
        report("attach", ms, goal=200)
    assert info["lastSeq"] == 99_999
    last_page = timed(client.call, "session/events", sessionId=session, beforeSeq=100_000)
    report("the last 1,000 events", last_page[0])
    report("the first turn, which loads the history", timed(client.run, sessionId=session)[0])
    before = len(client.events())
    with pinging(client, "while replaying"):
        ms, info = timed(client.call, "session/attach", sessionId=session, afterSeq=-1)
        report("attach with every event replayed", ms)
    assert len(client.events()) - before == info["lastSeq"] + 1
