"""`read` and `edit` on a file of 1 MB and of 10 MB, and the refusal of a larger one."""

from _rig import pinging, rig
from _tools import report_calls

LINE = "value_{:08} = 'forty bytes of source'\n"


def edit(name, number):
    old = f"value_{number:08}"
    return {"file_path": name, "old_string": old, "new_string": old.upper()}


with rig() as bench:
    client = bench.serve()
    client.approve()
    for size in 1, 10:
        lines, path = size * 1_000_000 // len(LINE.format(0)), bench.workspace / f"{size}.py"
        text, last = "".join(map(LINE.format, range(lines))), range(lines - 3, lines)
        path.write_text(text)
        (crlf := path.with_suffix(".txt")).write_text(text, newline="\r\n")
        reads = [({"file_path": path.name, "offset": n}, f"value_{n:08}") for n in last]
        cases = [
            ("read the end", "read", reads),
            ("edit", "edit", [(edit(path.name, n), "Edited") for n in last]),
            ("edit, CRLF", "edit", [(edit(crlf.name, n), "Edited") for n in last]),
            ("edit that misses", "edit", [(edit(path.name, n), "not found") for n in last]),
        ]
        client.new_session()
        with pinging(client, f"{size} MB"):
            for name, tool, calls in cases:
                report_calls(f"{size} MB: {name}", bench, client, tool, calls)
        client.new_session(permissions="ask")
        with pinging(client, "behind the diff"):
            calls = [(edit(path.name, n), "Edited") for n in range(3)]
            report_calls(f"{size} MB: edit, with an approval", bench, client, "edit", calls)
        assert client.params("approval/request")[-1]["diff"]["newText"] == path.read_text()
        assert (path.read_text().count("VALUE"), crlf.read_text().count("VALUE")) == (6, 3)
    path.write_text(text * 10)
    report_calls("100 MB: edit, refused", bench, client, "edit", [(edit(path.name, 9), "large")])
