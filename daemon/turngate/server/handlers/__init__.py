"""One handler for each method that a client may call."""

from turngate.server.handlers import compaction, extensions, lifecycle, sessions, setup, turns, undo

__all__ = ["compaction", "extensions", "lifecycle", "sessions", "setup", "turns", "undo"]
