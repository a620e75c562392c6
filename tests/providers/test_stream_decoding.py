"""The parsers alone, on generated streams that are cut at every byte."""

import json
import random

import pytest

from harness.apis import EVENTS, Call, Thought
from harness.model import delta, sse
from turngate.api import ModelError, TextDelta
from turngate.llm.reply import Reply
from turngate_plugins.providers import sse as splitting
from turngate_plugins.providers.chat_stream import ChatDecoder
from turngate_plugins.providers.messages_stream import MessagesDecoder
from turngate_plugins.providers.responses_stream import ResponsesDecoder
from turngate_plugins.providers.sse import EventSplitter

DECODERS = {"anthropic": MessagesDecoder, "openai": ResponsesDecoder}
LETTERS = 'ab {}":\\é漢😀\u2028\x85\x0c'


def phrase(rng, letters=LETTERS):
    return "".join(rng.choices(letters, k=rng.randint(1, 8)))


def pieces(rng, text):
    cuts = sorted(rng.sample(range(1, len(text)), min(len(text) - 1, rng.randint(0, 3))))
    return [text[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True)]


def every_split(data):
    yield [data[at : at + 1] for at in range(len(data))]
    for at in range(len(data) + 1):
        yield [data[:at], data[at:]]


def split(reads):
    splitter = EventSplitter()
    return [*map(splitter.feed, reads), splitter.end()]


def decode(reads, kind=ChatDecoder):
    decoder, reply = kind(), Reply()
    for events in split(reads):
        for chunk in decoder.feed(events):
            reply.add(chunk)
    reply.add(decoder.finish())
    return reply


@pytest.mark.parametrize("seed", range(30))
def test_events_do_not_depend_on_where_reads_end(seed):
    rng = random.Random(seed)
    events = [[phrase(rng) for _ in range(rng.randint(1, 3))] for _ in range(5)]
    lines = []
    for event in events:
        for line in event:
            lines.append(f"data: {line}")
            lines += rng.sample([": ping", "event: x", "id: 1", "database: 2"], rng.randint(0, 2))
        lines += [""] * rng.randint(1, 2)
    stream = rng.choice(["", "\ufeff"]) + rng.choice(["\n", "\r", "\r\n"]).join(lines)
    expected = ["\n".join(event).encode() for event in events]
    for reads in every_split(stream.encode()):
        assert [event for read in split(reads) for event in read] == expected


def fragments(rng, style, calls):
    """The calls as one kind of server would stream them."""
    streams = []
    for number, (name, arguments) in enumerate(calls):
        stream = []
        for at, piece in enumerate([""] * rng.randint(0, 1) + pieces(rng, json.dumps(arguments))):
            fragment = {"function": {"name": "" if at else name, "arguments": piece}}
            if style not in ("no index", "neither"):
                fragment["index"] = 0 if style == "one index" else number
            if style not in ("no id", "neither"):
                fragment["id"] = "" if at else "same" if style == "one id" else f"id{number}"
            if style == "repeats":
                fragment["id"], fragment["function"]["name"] = f"id{number}", name
            stream.append(fragment)
        streams.append(stream)
    ordered = [stream.pop(0) for stream in streams] if style == "interleaved" else []
    while streams := [stream for stream in streams if stream]:
        ordered.append((rng.choice(streams) if style == "interleaved" else streams[0]).pop(0))
    return ordered


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "style", ["interleaved", "no index", "no id", "neither", "one index", "one id", "repeats"]
)
def test_a_reply_does_not_depend_on_the_server_or_on_where_reads_end(style, seed):
    rng = random.Random(f"{style} {seed}")
    thought, text = phrase(rng), phrase(rng)
    calls = [(rng.choice("xy"), {"a": {"b": phrase(rng, 'a{}"')}}) for _ in range(2)]
    stream = sse(
        *[delta(reasoning=piece, content=None) for piece in pieces(rng, thought)],
        *[delta(content=piece) for piece in pieces(rng, text)],
        *[delta(tool_calls=[fragment]) for fragment in fragments(rng, style, calls)],
        delta("stop"),
        {"choices": [], "usage": {"prompt_tokens": 7}},
    )
    for reads in every_split(stream):
        reply = decode(reads)
        made = reply.calls(())
        assert [block.text for block in reply.prose()] == [thought, text]
        assert [(call.name, call.arguments) for call in made] == calls
        assert reply.finish.usage.input_tokens == 7


def test_no_cut_off_stream_counts_as_complete():
    fragment = {"id": "a", "function": {"name": "x", "arguments": "{}"}}
    stream = sse(delta(content="a"), delta(tool_calls=[fragment]), delta("tool_calls")).rstrip()
    assert len(decode([stream]).calls(())) == 1
    for end in range(len(stream)):
        with pytest.raises(ModelError) as caught:
            decode([stream[:end]])
        assert caught.value.failure.kind == "transient"


def test_the_deltas_of_one_read_become_one_chunk():
    events = EventSplitter().feed(sse(*[delta(content="a")] * 100))
    assert ChatDecoder().feed(events) == [TextDelta(text="a" * 100)]


def test_reasoning_details_merge_until_one_is_signed():
    details = [
        {"type": "reasoning.text", "text": "a"},
        {"type": "reasoning.text", "text": "b", "signature": "s"},
        {"type": "reasoning.text", "text": "c"},
        *[{"type": "reasoning.encrypted", "data": "d"}] * 2,
    ]
    reply = decode([sse(*[delta(reasoning_details=[each]) for each in details], b"[DONE]")])
    merged = {"type": "reasoning.text", "text": "ab", "signature": "s"}
    assert reply.finish.replay == {"details": [merged, *details[2:]]}


@pytest.mark.parametrize("endless", [b"x" * 100, b"data: x\n" * 100])
def test_an_event_past_the_limit_is_refused(monkeypatch, endless):
    monkeypatch.setattr(splitting, "MAX_EVENT_BYTES", 1000)
    with pytest.raises(ModelError, match="an event of over"):
        split([endless] * 20)


@pytest.mark.parametrize("api", DECODERS)
@pytest.mark.parametrize("style", ["usual", "overlapping", "no index", "neither index nor id"])
def test_blocks_do_not_depend_on_the_server_or_on_where_reads_end(api, style):
    rng = random.Random(f"{api} {style}")
    thought, text, arguments = phrase(rng), phrase(rng), [{"a": phrase(rng)} for _ in range(2)]
    made = [Call(name, name, json.dumps(each)) for name, each in zip("xy", arguments, strict=True)]
    events = EVENTS[api](Thought(thought, "signed"), text, *made)
    if style == "overlapping":
        at = next(at for at, e in enumerate(events) if e.get("index", e.get("output_index")) == 2)
        events[at : at + 8] = [events[at + step] for step in (0, 4, 1, 5, 2, 6, 3, 7)]
    elif style != "usual":
        dropped = ["index", "output_index", "item_id"][: 2 if style == "no index" else 3]
        events = [{key: e[key] for key in e if key not in dropped} for e in events]
    stream = sse(*[json.dumps(event, ensure_ascii=False).encode() for event in events])
    whole = decode([stream], DECODERS[api]).finish
    assert "signed" in str(whole.replay) and whole.usage.input_tokens == 9
    for reads in every_split(stream):
        reply = decode(reads, DECODERS[api])
        assert [block.text for block in reply.prose()] == [thought, text]
        assert [(c.call_id, c.arguments) for c in reply.calls(())] == [
            *zip("xy", arguments, strict=True)
        ]
        assert reply.finish == whole


@pytest.mark.parametrize("api", DECODERS)
def test_no_cut_off_stream_of_blocks_counts_as_complete(api):
    events = EVENTS[api]("a", Call("a"))
    stream = sse(*[event for event in events if event["type"] != "message_stop"]).rstrip()
    assert len(decode([stream], DECODERS[api]).calls(())) == 1
    for end in range(len(stream)):
        with pytest.raises(ModelError) as caught:
            decode([stream[:end]], DECODERS[api])
        assert caught.value.failure.kind == "transient"


def test_a_response_that_used_every_token_is_cut_off_whatever_the_server_says():
    reply = decode([sse(*EVENTS["openai"](Call("a")))], lambda: ResponsesDecoder(max_tokens=3))
    assert (reply.finish.reason, reply.calls(())) == ("max-tokens", [])
