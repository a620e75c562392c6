"""10,000 turns in one daemon: sessions of 20 turns, the last of which runs a shell command."""

import time

from _rig import call, report, rig, usage

with rig() as bench:
    client, samples, start = bench.serve(), [], time.perf_counter()
    for session in range(1, 501):
        client.new_session()
        for turn in range(1, 21):
            if turn == 20:
                bench.model.script(call("bash", command="echo hi"))
            assert client.run()["reason"]["kind"] == "completed"
        assert "hi" in bench.model.tool_results()[-1]
        client.call("session/detach", sessionId=client.session)
        for kept in client.received, bench.model.requests, bench.model.headers:
            kept.clear()
        if session % 50 == 0:
            samples.append(usage(client))
            print(
                f"{session * 20} turns:",
                "{:.1f} MB, {} descriptors, {} children".format(*samples[-1]),
            )
    report("a turn", (time.perf_counter() - start) / 10)
    report("memory gained after the first 2,000 turns", samples[-1][0] - samples[1][0], "MB", 5)
