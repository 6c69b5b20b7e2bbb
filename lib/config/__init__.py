"""The operator's settings, and a repository's own configuration and rule files."""
