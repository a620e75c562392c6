"""`turngate attach`, as the parser knows it. To run it, `main.py` goes straight to the relay."""

from turngate.cli.serve import add_arguments

__all__ = ["add_arguments"]
