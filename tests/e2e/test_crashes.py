"""`kill -9` at random moments. TURNGATE_KILLS=200 is the long run."""

import itertools
import os
import random
import time

import pytest

from harness import promises, say, wait_until
from harness.promises import of_type, stored_events

KILLS = int(os.environ.get("TURNGATE_KILLS", "12"))
KILLS_A_SESSION = 4


def work_until_killed(client, rng, inputs):
    """The numbers of the turns that the daemon said it had accepted."""
    moment = len(client.received) + rng.randint(0, 50)
    starts = []

    def keep_busy():
        if len(starts) - len(client.events("turn/end")) + ended < 3:
            starts.append(client.start("turn/start", sessionId=client.session, input=next(inputs)))
        return len(client.received) >= moment

    ended = len(client.events("turn/end"))
    wait_until(keep_busy)
    time.sleep(rng.random() / 200)
    client.process.kill()
    client.close()
    return {start.result()["turn"] for start in starts if not start.exception()}


def reopen(client, session, seen, accepted):
    left = stored_events(client, session)  # reading alone repairs nothing
    assert left[: len(seen)] == seen
    begun = {data["turn"] for kind in ("turn/start", "turn/queued") for data in of_type(left, kind)}
    assert accepted <= begun
    still_open = begun - {data["turn"] for data in of_type(left, "turn/end")}

    client.session = client.call("session/attach", sessionId=session, afterSeq=-1)["sessionId"]
    events = client.events()
    assert events[: len(left)] == left
    ends = {end["turn"]: end["reason"]["kind"] for end in of_type(events[len(left) :], "turn/end")}
    assert ends == dict.fromkeys(still_open, "interrupted")
    promises.check_log(events)


@pytest.mark.parametrize("seed", range(-(-KILLS // KILLS_A_SESSION)))
def test_a_kill_takes_back_nothing_and_repeats_nothing(seed, serve, model, workspace):
    rng, inputs = random.Random(seed), (f"<{n}>" for n in itertools.count())
    model.fallback = promises.random_model(random.Random(rng.random()))

    def answer(_):
        time.sleep(rng.random() / 200)
        return {"decision": rng.choice(["allow", "allow", "allow", "deny"])}

    def start():
        client = serve(preset=rng.choice(["ask", "full-access"]), rules={"deny": ["bash(touch *)"]})
        client.handlers["approval/request"] = answer
        return client

    client = start()
    session = client.new_session()
    for _ in range(KILLS_A_SESSION):
        accepted = work_until_killed(client, rng, inputs)
        seen, client = client.events(), start()
        reopen(client, session, seen, accepted)

    model.fallback = say("done")
    assert client.run(next(inputs))["reason"]["kind"] == "completed"
    promises.check_log(client.events())
    promises.check_runs(client.events(), workspace)
    promises.check_requests(client.events(), model.requests)
