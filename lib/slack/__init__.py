"""Threads in a Slack channel. Only `api` imports the SDK, and only when it is called."""
