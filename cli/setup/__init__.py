"""`agent setup`: making the GitHub App."""
