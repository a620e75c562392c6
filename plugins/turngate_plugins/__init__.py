"""The bundled plugins: all that a user could swap."""
