"""The harness. It knows no agent."""
