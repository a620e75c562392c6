"""The command line. The only layer that reads the process's environment and directory."""
