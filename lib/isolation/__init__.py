"""Run a repository's own commands where there is no credential or private file to take."""
