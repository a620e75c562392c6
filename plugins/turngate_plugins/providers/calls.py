"""Works out which call each fragment of a stream belongs to. Fragments are Chat Completions'.

Servers leave out, repeat and reuse both `index` and `id`, so neither is trusted alone.
"""

from dataclasses import dataclass, field

import orjson

from turngate.api import ToolCallDelta
from turngate_protocol.base import Json


@dataclass(eq=False)
class Call:
    number: int
    index: int | None
    id: str | None = None
    name: str | None = None
    arguments: list[str] = field(default_factory=list)
    extra: Json | None = None
    taken: int = 0  # how many pieces of the arguments were passed on

    def has_whole_arguments(self) -> bool:
        if not self.arguments or not self.arguments[-1].rstrip().endswith("}"):
            return False
        try:
            orjson.loads("".join(self.arguments))
        except ValueError:
            return False
        return True


class CallAssembler:
    def __init__(self) -> None:
        self.calls: list[Call] = []
        self._by_index: dict[int | None, Call] = {}
        self._by_id: dict[tuple[int | None, str], Call] = {}
        self._changed: dict[Call, None] = {}

    def add(self, fragment: Json) -> None:
        function = fragment.get("function") or {}
        index, name = fragment.get("index"), function.get("name") or None
        call_id = str(fragment.get("id") or "") or None
        arguments = function.get("arguments")
        if not isinstance(arguments, str):
            arguments = "" if arguments is None else orjson.dumps(arguments).decode()
        extra = fragment.get("extra_content")
        if not (call_id or name or arguments or extra):
            return
        call = self._continued(index, call_id, name)
        if call is None or _starts_another(call, name, arguments, index is None and not call_id):
            call = Call(len(self.calls), index)
            self.calls.append(call)
        call.id, call.name, call.extra = call.id or call_id, call.name or name, extra or call.extra
        if arguments:
            call.arguments.append(arguments)
        if call_id:
            self._by_id[index, call_id] = call
        self._by_index[index] = self._by_index[None] = call
        self._changed[call] = None

    def _continued(self, index: int | None, call_id: str | None, name: str | None) -> Call | None:
        call = self._by_index.get(index)
        if call_id:
            if known := self._by_id.get((index, call_id)):
                return known
            late_id = call and (call.id == call_id or not (call.id or name))
            return call if late_id else None
        if call is None and not name and self.calls and self.calls[-1].index is None:
            return self.calls[-1]
        return call

    def take(self) -> list[ToolCallDelta]:
        """What is new since last time: one chunk for each call."""
        deltas = []
        for call in self._changed:
            new, call.taken = "".join(call.arguments[call.taken :]), len(call.arguments)
            deltas.append(
                ToolCallDelta(index=call.number, call_id=call.id, name=call.name, arguments=new)
            )
        self._changed.clear()
        return deltas


def _starts_another(call: Call, name: str | None, arguments: str, unmarked: bool) -> bool:
    """A second name is a second call, unless the server repeats it on every fragment."""
    if not (name and call.name):
        return False
    opens = arguments.lstrip().startswith("{") or (unmarked and not arguments)
    return name != call.name or (opens and call.has_whole_arguments())
