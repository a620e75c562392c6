"""Turngate's wire: its types, and the tables of methods, hooks and session events."""
