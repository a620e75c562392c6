"""What may run: presets and rules."""
