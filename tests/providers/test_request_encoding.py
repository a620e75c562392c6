import json
import random
from types import SimpleNamespace

import pytest

from turngate.api import ImageBlock, Message, ModelRequest, ToolSpec
from turngate_plugins.providers import encoding
from turngate_plugins.providers.chat_request import Dialect, encode_request
from turngate_protocol.content import ToolCallBlock

IMAGE = ImageBlock(media_type="image/png", data="AAAA")


@pytest.mark.parametrize("seed", range(10))
def test_kept_bytes_equal_a_fresh_encoding_however_the_history_changes(monkeypatch, seed):
    kept = encoding.Encoded()
    monkeypatch.setattr(encoding, "current_session", lambda: SimpleNamespace(state=lambda _: kept))
    rng, messages = random.Random(seed), []
    for step in range(100):
        message = Message(
            role=rng.choice(["user", "assistant", "tool", "tool"]),
            content=rng.choice([str(step), [IMAGE]]),
            source="p/a",
            replay={"extra": {"signature": step}},
        )
        cut = rng.randint(0, len(messages))
        grown, rewound, compacted = [*messages, message], messages[:cut], [message, *messages[cut:]]
        messages = rng.choice([*[grown] * 7, messages, rewound, compacted])
        request = ModelRequest(
            provider="p",
            model=rng.choice("aaaaaaab"),
            purpose="turn",
            system=rng.choice(["s", "s", ""]),
            tools=rng.choice([[], [ToolSpec(name="t", input_schema={})]]),
            messages=messages,
        )
        fresh = encode_request(request.replace(purpose="compaction"), Dialect())
        assert json.loads(encode_request(request, Dialect())) == json.loads(fresh)


def test_gemini_is_told_not_to_check_another_model_s_call():
    call = ToolCallBlock(call_id="a", name="t", arguments={})
    reply = Message(role="assistant", content=[call], source="other/x")
    request = ModelRequest(
        provider="gemini", model="x", purpose="compaction", system="", messages=[reply]
    )
    (sent,) = json.loads(encode_request(request, Dialect(requires_signatures=True)))["messages"]
    signature = sent["tool_calls"][0]["extra_content"]["google"]["thought_signature"]
    assert signature == "skip_thought_signature_validator"
