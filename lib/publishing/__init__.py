"""From an agent's decision to a post."""
