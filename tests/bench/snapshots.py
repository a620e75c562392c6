"""Times snapshots of a 20,000-file tree. The goal for a repeat is under 200 ms."""

import asyncio
import os
import statistics
import tempfile
import time
from pathlib import Path

from turngate_plugins.checkpoints.segments import Segment
from turngate_plugins.checkpoints.snapshots import SETTLED_NS, Config, Workspace
from turngate_plugins.checkpoints.store import Store

FILES, REPEATS = 20_000, 9


async def main(folder):
    root = folder / "workspace"
    for number in range(FILES):
        path = root / f"package{number // 1000}" / f"module{number // 20}" / f"file{number}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"value = {number}\n" * 60)
    await asyncio.sleep(SETTLED_NS / 1e9)  # younger files are always read again
    workspace = Workspace(root, Store(folder / "store"), Config(), {"PATH": os.environ["PATH"]}, [])

    times = {"first snapshot": [], "repeat, before a command": [], "repeat, after one change": []}
    first, opening, closing = times.values()
    start = time.perf_counter()
    assert len((await workspace.snapshot()).files) == FILES
    first.append(time.perf_counter() - start)
    for number in range(REPEATS):
        start = time.perf_counter()
        segment = Segment(workspace, str(number), await workspace.snapshot())
        opening.append(time.perf_counter() - start)
        path.write_text(str(number))
        start = time.perf_counter()
        assert len((await segment.close()).changes) == 1
        closing.append(time.perf_counter() - start)
    for name, seconds in times.items():
        print(
            f"{name}: {statistics.median(seconds) * 1000:.0f} ms (best {min(seconds) * 1000:.0f})"
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        asyncio.run(main(Path(temporary).resolve()))
