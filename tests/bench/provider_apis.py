"""A burst of deltas, and a run of steps, in each model API. The CPU time is the daemon's."""

import contextlib

from _rig import rig
from _turns import STEPS, burst, metered, started, steps, words

from harness.apis import ThreeApis

APIS = {"compatible": "Chat Completions", "anthropic": "Messages", "openai": "Responses"}

for provider, api in APIS.items():
    with rig() as bench, contextlib.closing(ThreeApis()) as model:
        bench.model = model
        with started(bench, provider=provider) as client:
            with steps(bench, "read", 3, provider):
                client.run()
            for count in (2000, 20_000):
                client.new_session()
                model.script(burst(pieces := words(count), provider))
                with metered(f"{api}: a burst of {count:,} deltas", 1, client.process.pid):
                    result = client.run()
                assert result["text"] == "".join(pieces)
            for count in STEPS:
                client.new_session()
                name = f"{api}: each of {count} read steps"
                with steps(bench, "read", count, provider):  # noqa: SIM117
                    with metered(name, count, client.process.pid):
                        client.run()
        assert model.refusals == []
