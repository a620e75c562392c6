"""What the server does for editors: their buffers, their errors, and code actions."""
