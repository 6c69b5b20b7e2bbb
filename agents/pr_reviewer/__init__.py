"""Keep one comment, the inline threads and a check run true to a pull request's present state."""
