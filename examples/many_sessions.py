"""Review many files at once, a session for each, and print one line of JSON a file.

python many_sessions.py "src/**/*.py" [--model PROVIDER/MODEL ...]
"""

import asyncio
import glob
import json
import sys
from typing import Literal

from pydantic import BaseModel

from turngate_client import Client

AT_ONCE = 8


class Review(BaseModel):
    risk: Literal["low", "medium", "high"]
    summary: str


async def review(client, slots, path):
    async with slots:
        session = await client.new_session()
        result = await session.run(f"Review {path} for bugs.", output_type=Review)
    found = result.output.model_dump() if result.output else {"error": result.reason.message}
    print(json.dumps({"path": path, **found}), flush=True)
    return result.output is not None


async def main(pattern, *flags):
    paths = glob.glob(pattern, recursive=True) or sys.exit(f"No file matches {pattern}.")
    slots = asyncio.Semaphore(AT_ONCE)
    async with Client.start("--permissions", "read-only", *flags) as client:
        return all(await asyncio.gather(*(review(client, slots, path) for path in paths)))


if __name__ == "__main__":
    sys.exit(0 if asyncio.run(main(*sys.argv[1:] or sys.exit(__doc__))) else 1)
