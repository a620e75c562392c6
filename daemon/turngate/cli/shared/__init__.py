"""Reaching, starting and being the shared daemon. The relay passes here: import nothing."""
