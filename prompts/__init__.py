"""Prompts, the schemas of their answers, and the templates of posts."""
