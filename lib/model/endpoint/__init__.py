"""A model behind an OpenAI-compatible chat endpoint, with the tools served by us."""
