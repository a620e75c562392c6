"""Typing in a synced buffer of 1 MB and of 10 MB."""

from _rig import pinging, report, rig, timed
from _tools import cpu_ms, use

KEYS = 1000
LINE = "value_{:08} = 'forty bytes of source'\n"


def tell(client, method, **params):
    """Returns once the daemon has taken the notification in."""
    client.notify(f"textDocument/{method}", **params)
    client.call("hook/list")


def type_in(name, client, uri, line, column):
    times, before = [], cpu_ms(client)
    for key in range(KEYS):
        place = {"line": line, "character": column + key}
        changes = [{"range": {"start": place, "end": place}, "text": "x"}]
        document = {"uri": uri, "version": key + 1}
        ms, _ = timed(tell, client, "didChange", textDocument=document, contentChanges=changes)
        times.append(ms)
        if sum(times) > 3000:
            break
    cpu = (cpu_ms(client) - before) / len(times)
    report(name, sorted(times)[len(times) // 2], f"ms  ({cpu:.2f} ms of CPU)")
    return len(times)


with rig() as bench:
    client = bench.serve()
    client.new_session()
    for size in 1, 10:
        lines = size * 1_000_000 // len(LINE.format(0))
        text = "".join(map(LINE.format, range(lines)))
        shapes = {
            "lines": (text, lines // 2, 0),
            "one line": (text.replace("\n", " "), 0, len(text) // 2),
        }
        with pinging(client, f"{size} MB"):
            for shape, (content, line, column) in shapes.items():
                (path := bench.workspace / f"{size} {shape}.py").write_text(content)
                uri, name = path.as_uri(), f"{size} MB, {shape}"
                document = {"uri": uri, "version": 0, "languageId": "python", "text": content}
                report(f"{name}: open", timed(tell, client, "didOpen", textDocument=document)[0])
                typed = type_in(f"{name}: a key", client, uri, line, column)
                search = {"pattern": f"[^x]x{{{typed}}}[^x]|^x{{{typed}}}v", "path": path.name}
                assert f".py:{line + 1}:" in use(bench, client, "grep", **search)[1]
                tell(client, "didClose", textDocument={"uri": uri})
