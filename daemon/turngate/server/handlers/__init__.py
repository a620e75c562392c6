"""One handler for each method that a client may call."""

from turngate.server.handlers import extensions, lifecycle, sessions, setup, turns, undo

__all__ = ["extensions", "lifecycle", "sessions", "setup", "turns", "undo"]
