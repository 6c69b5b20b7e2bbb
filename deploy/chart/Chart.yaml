apiVersion: v2
name: tick-agents
description: Small scheduled agents that look after GitHub repositories
type: application
version: 0.1.0
# Before 1.29, one shard that fails would end the others.
kubeVersion: ">=1.29.0-0"
