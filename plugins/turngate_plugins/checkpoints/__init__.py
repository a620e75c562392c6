"""Undo: records what turns do to files, shows it, and takes it back."""
