"""How full a model's window is. Without a tokenizer, the estimates err on the large side."""

from collections.abc import Iterable

import orjson

from turngate.api import Block, ImageBlock, Message, Session
from turngate_protocol.content import ReasoningBlock, TextBlock

BYTES_A_TOKEN = 3
IMAGE_TOKENS = 1600
MESSAGE_TOKENS = 5


def of_text(text: str) -> int:
    return (len(text) if text.isascii() else len(text.encode())) // BYTES_A_TOKEN + 1


def _of_block(block: Block) -> int:
    if isinstance(block, TextBlock | ReasoningBlock):
        return of_text(block.text)
    return IMAGE_TOKENS if isinstance(block, ImageBlock) else of_text(block.model_dump_json())


def of_messages(messages: Iterable[Message]) -> int:
    return sum(MESSAGE_TOKENS + sum(map(_of_block, each.content)) for each in messages)


class Gauge:
    """Keeps a running estimate, so that a step costs the same however long the history is."""

    def __init__(self) -> None:
        self._header: object = None
        self._tokens = self._counted = 0

    def read(self, session: Session) -> int:
        history = session.history
        if history.measured:
            self._tokens, self._counted = history.measured
        elif history.header and history.header is not self._header:
            # A compaction and a rewind, which shorten the history, both bring another header.
            tools = orjson.dumps([tool.to_wire() for tool in history.header.tools]).decode()
            self._tokens, self._counted = of_text(history.header.system + tools), 0
        self._header = history.header
        self._tokens += of_messages(history.messages[self._counted :])
        self._counted = len(history.messages)
        return self._tokens
