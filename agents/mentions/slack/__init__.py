"""Commands that people give in Slack."""
