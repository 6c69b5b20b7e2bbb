"""The runner for a cluster. docs/runner-kubernetes.md says what a command can see and do there."""
