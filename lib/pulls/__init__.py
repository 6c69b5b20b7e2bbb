"""Following a pull request, for the agents that do so."""
