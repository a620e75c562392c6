"""Bridges to what was written for other agents."""
