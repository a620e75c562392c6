"""One handler for each method that a client may call."""

from turngate.server.handlers import extensions, lifecycle, sessions, setup, turns

__all__ = ["extensions", "lifecycle", "sessions", "setup", "turns"]
