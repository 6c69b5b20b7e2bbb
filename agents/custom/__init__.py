"""Run the agents that a repository has described under `custom` in its config.yml."""
