import sys

# `python -m` puts the current directory first, where a workspace could stand in for any module.
if not sys.flags.safe_path:
    del sys.path[0]

from turngate.cli.main import main

sys.exit(main())
