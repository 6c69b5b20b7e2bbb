"""The runner for one Linux machine. docs/runners.md says what a command can see and do there."""
