import sys

from turngate.cli.main import main

sys.exit(main())
