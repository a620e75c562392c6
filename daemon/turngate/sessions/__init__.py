"""The event log, its SQLite store, and the history derived from it."""
