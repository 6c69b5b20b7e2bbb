"""Refuse a namespace that would confine a pod less than the chart's does."""

from lightkube import Client
from lightkube.resources.core_v1 import Namespace
from lightkube.resources.networking_v1 import NetworkPolicy

from lib.isolation.interface import NoIsolation
from lib.isolation.kubernetes.api import ask
from lib.isolation.kubernetes.manifest import NETWORK_LABEL

_LEVEL = "pod-security.kubernetes.io/enforce"


def require_restricted(client: Client) -> None:
    name = client.namespace
    namespace = ask(f"show the namespace {name}", lambda: client.get(Namespace, name))
    if ((namespace.metadata and namespace.metadata.labels) or {}).get(_LEVEL) != "restricted":
        raise NoIsolation(
            f"The namespace {name} lacks the label {_LEVEL}=restricted. Set RUNNER_NAMESPACE to "
            "one that is made for the runner, as the chart's is."
        )


def require_closing_policies(client: Client) -> None:
    """Policies add up. One that allows DNS or the internet would not show in our probe."""
    closed: set[str] = set()
    for policy in ask("list the NetworkPolicies", lambda: list(client.list(NetworkPolicy))):
        if not (policy.spec and policy.metadata):
            continue
        selector = policy.spec.podSelector
        labels = (selector and selector.matchLabels) or {}
        if labels.get(NETWORK_LABEL) == "open":
            continue
        if policy.spec.egress or policy.spec.ingress:
            raise NoIsolation(
                f"The NetworkPolicy {policy.metadata.name} in {client.namespace} allows traffic, "
                f"and is not only for pods with the label {NETWORK_LABEL}=open. Remove it."
            )
        if not (labels or (selector and selector.matchExpressions)):
            closed.update(policy.spec.policyTypes or ())
    if closed != {"Ingress", "Egress"}:
        raise NoIsolation(
            f"No NetworkPolicy in {client.namespace} denies its pods all ingress and egress. Add "
            "the chart's, which docs/runner-kubernetes.md shows."
        )
