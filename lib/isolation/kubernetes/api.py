"""Reach the Kubernetes API, from a pod or through a kubeconfig, and put its errors into words."""

import re
from collections.abc import Callable
from typing import TypeVar

import httpcore2
import httpx2
import yaml
from httpx2.websockets import HTTPXWSException, WebSocketUpgradeError
from lightkube import ApiError, Client, ConfigError, KubeConfig, SingleConfig
from lightkube.config.client_adapter import verify_cluster
from lightkube.config.models import Cluster, User

from lib.base.deadline import TooSlow, within
from lib.base.environment import home_expanded
from lib.base.tls import taking_older_cas
from lib.config.settings import Settings
from lib.isolation.interface import NoIsolation
from lib.isolation.kubernetes.transport import Transport

T = TypeVar("T")

REQUEST_SECONDS = 30
_ADDRESS = re.compile(r' \w+ "https://[^"]*":')
"""The API server quotes its request to the node, which holds our whole script."""
_ROLE_FIX = "Bind the agents' account to the Role in docs/runner-kubernetes.md, as the chart does."


def connect(settings: Settings) -> Client:
    """Use KUBECONFIG if it is set, else the pod's own account, else ~/.kube/config."""
    file, in_pod = settings.runner.kubeconfig, settings.in_pod
    try:
        if file or not in_pod:
            config = KubeConfig.from_file(file or home_expanded("~/.kube/config")).get()
        else:
            config = _own_account(settings)
        if not (config and config.user):
            raise ConfigError("its context names no user")
        trust = verify_cluster(config.cluster, config.user, config.abs_file, trust_env=False)
        return Client(
            config,
            namespace=settings.runner.namespace,
            timeout=httpx2.Timeout(REQUEST_SECONDS),
            trust_env=False,  # the proxy and CA for GitHub are not the cluster's
            transport=Transport(verify=taking_older_cas(trust)),
        )
    except (ConfigError, OSError) as error:
        why = str(error)
    except (yaml.YAMLError, LookupError, TypeError, ValueError):  # these may quote a token
        why = "the file is no kubeconfig"
    raise NoIsolation(
        f"There are no usable credentials for Kubernetes ({why}). Set KUBECONFIG to one file, or "
        "in a pod, mount its token, as the chart's runner.enabled does."
    )


def _own_account(settings: Settings) -> SingleConfig | None:
    folder = settings.health.service_account
    (folder / "token").stat()
    own = folder / "namespace"
    if own.exists() and own.read_text().strip() == settings.runner.namespace:
        raise NoIsolation(
            "RUNNER_NAMESPACE holds the agents' own Secrets. Name a namespace that has none."
        )
    cluster = Cluster(server=settings.health.api_server, certificate_auth=str(folder / "ca.crt"))
    return KubeConfig.from_one(cluster=cluster, user=User(token_file=str(folder / "token"))).get()


def ask(what: str, call: Callable[[], T]) -> T:
    """Make a quick request. `what` says what it is for, such as "create the Job"."""
    try:
        return ask_within(REQUEST_SECONDS, what, call)
    except TooSlow:
        raise NoIsolation(f"Kubernetes took too long to {what}. Check the cluster.") from None


def ask_within(seconds: float, what: str, call: Callable[[], T]) -> T:
    """Raises TooSlow after `seconds`."""
    try:
        return within(seconds, call)
    except ApiError as error:
        code, said = error.status.code, _ADDRESS.sub("", str(error.status.message))
    except WebSocketUpgradeError as error:
        code = error.response.status_code
        said = f"HTTP {code}"
    except (
        httpx2.HTTPError,
        httpcore2.TimeoutException,
        HTTPXWSException,
        ConfigError,
        OSError,
    ) as error:
        code, said = None, str(error) or type(error).__name__
    fixes = {401: "Renew the agents' credentials for it.", 403: _ROLE_FIX}
    fix = fixes.get(code or 0, "Check the cluster, and the agents' address for it.")
    if "v5.channel.k8s.io" in said:
        fix = "The runner needs Kubernetes 1.30 or later."
    raise NoIsolation(f"Kubernetes did not {what} ({' '.join(said.split())[:300]}). {fix}")
