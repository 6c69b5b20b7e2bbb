"""Records as the API shows them: every field that GitHub promises, and the useful others."""
