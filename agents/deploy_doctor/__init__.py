"""Open one issue for each failed deploy, saying why it failed and what to do."""
