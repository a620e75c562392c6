"""200 sessions, each in a turn of a read and a reply. The model waits until all 200 have asked."""

import threading

from _rig import call, pinging, report, rig, say, timed, usage

SESSIONS = 200

with rig() as bench:
    (bench.workspace / "a").write_text("text\n")
    everyone = threading.Barrier(SESSIONS, timeout=30)

    def reply(request):
        if request["messages"][-1]["role"] == "tool":
            return say(*["word "] * 20)
        everyone.wait()
        return call("read", file_path="a")

    def run_all():
        turns = [client.start_turn(sessionId=session) for session in sessions]
        return {turn.result(60)["reason"]["kind"] for turn in turns}

    bench.model.fallback = reply
    client = bench.serve()
    sessions = [client.new_session() for _ in range(SESSIONS)]
    with pinging(client, "meanwhile"):
        ms, ends = timed(run_all)
        assert ends == {"completed"}, ends
        report(f"{SESSIONS} turns at once", ms)
    report("the daemon's memory", usage(client)[0], "MB")
