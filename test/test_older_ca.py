"""A CA that writes no key identifiers, under the rules of the image's Python, 3.13."""

import pytest
import yaml
from support import ROOT
from support.cases import ERROR, diagnosis, failed_deploy
from support.kubernetes import Release
from support.scripted_endpoint import use_endpoint
from test_notices import hook  # noqa: F401

from sandbox import keys
from sandbox.slack import Slack

pytestmark = pytest.mark.no_shortcuts

STRICT_BY_DEFAULT = """
import ssl

def strict(cls, *args, make=ssl.SSLContext.__new__, **options):
    context = make(cls, *args, **options)
    context.verify_flags |= ssl.VERIFY_X509_STRICT
    return context

ssl.SSLContext.__new__ = strict
"""


@pytest.fixture
def world(make_world):
    world = make_world(prefix="/api/v3", tls=True, key_ids=False)
    (world.folder / "sitecustomize.py").write_text(STRICT_BY_DEFAULT)
    world.env |= {"PYTHONPATH": world.folder, "SSL_CERT_FILE": world.hub.ca_file}
    return world


def test_github_the_endpoint_the_webhook_and_slack_are_all_reached(world, hook):  # noqa: F811
    manifest = yaml.safe_load((ROOT / "deploy/slack-manifest.yml").read_text())
    slack = world.enter_context(Slack(manifest["oauth_config"]["scopes"]["bot"]))
    endpoint, both = use_endpoint(world), world.folder / "both.pem"
    context = keys.tls_context(both, "127.0.0.1", key_ids=False)
    for server in (hook, slack._server, endpoint._server):
        server.socket = context.wrap_socket(server.socket, server_side=True)
    world.env |= slack.env()
    for name in ("NOTIFY_URL", "SLACK_API_URL", "LLM_BASE_URL"):
        world.env[name] = world.env[name].replace("http:", "https:")
    failed_deploy(world.repo)
    endpoint.play(diagnosis() | {"repeat": True})

    another_ca = world.agent("deploy-doctor", SSL_CERT_FILE=both)
    both.write_text(both.read_text() + world.hub.ca_file.read_text())
    by_name = world.hub.url.replace("127.0.0.1", "localhost")
    another_host = world.agent("deploy-doctor", SSL_CERT_FILE=both, GITHUB_API_URL=by_name)
    result = world.agent("deploy-doctor", SSL_CERT_FILE=both)

    assert ["is not trusted" in each.err for each in (another_ca, another_host)] == [True, True]
    assert result.code == 0, result
    assert ERROR in world.repo.issues[0].body
    assert "the database address is missing" in str(hook.bodies)
    assert "the database address is missing" in str(slack.messages)


def test_the_digest_reaches_an_older_cluster(world, cluster):
    release = Release(cluster, world)
    release.install("repos: acme/shop")

    result = release.run(release.pod("health-digest"))

    assert result.code == 0, result
    assert "the snapshot is missing" in world.repo.issues[0].comments[0].body
