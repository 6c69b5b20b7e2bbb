"""Review each new head of a pull request, in one lasting comment and inline."""
