import subprocess
import sys
from pathlib import Path

DEMO = Path(__file__).parents[2] / "examples" / "demo.py"


def test_the_demo_tells_its_story_in_order(env, workspace):
    demo = subprocess.run(
        [sys.executable, DEMO], env=env, cwd=workspace, capture_output=True, text=True
    )

    assert (demo.returncode, demo.stderr) == (0, "")
    story = [
        "The model is scripted",
        "bash rm test_prices.py",
        "denies the command",
        "Error: Fix the code",
        "holds the turn open",
        "edit prices.py",
        "approves this diff",
        "+    return sum(prices)",
        "the test passes",
        "The turn ended: completed",
    ]
    places = [demo.stdout.index(part) for part in story]
    assert places == sorted(places), demo.stdout
