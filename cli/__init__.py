"""The `agent` command: options in, results out."""
