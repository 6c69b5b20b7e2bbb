"""Turn the oldest issue that a writer has labelled into a pull request, and see that through."""
