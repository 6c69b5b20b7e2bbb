"""git, run so that no repository can configure it."""
