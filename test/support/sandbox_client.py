"""A bare client, for the tests of the stand-in itself."""

import base64
import contextlib
import os
import subprocess
import time

import jwt
import requests

from sandbox import Sandbox, keys

R = "/repos/acme/shop"
LINES = "".join(f"line {n}\n" for n in range(1, 41))


class Client:
    def __init__(self, hub):
        self.hub = hub
        self.repo = hub.add_repo("acme/shop", files={"app.py": LINES})
        self.session = requests.Session()
        self.session.trust_env = False
        self.session.verify = str(hub.ca_file or "") or True
        self.token = self.mint().json()["token"]

    def __call__(self, method, path, body=None, token=None, headers=(), **options):
        headers = {"Authorization": f"Bearer {token or self.token}", **dict(headers)}
        url = self.hub.url + path if path.startswith("/") else path
        return self.session.request(method, url, json=body, headers=headers, **options)

    def get(self, path, **query):
        reply = self("GET", path, params=query)
        assert reply.status_code == 200, reply.text
        return reply.json()

    def jwt(self, **claims):
        now = int(time.time())
        claims = {"iss": str(self.hub.app_id), "iat": now - 60, "exp": now + 540} | claims
        return jwt.encode(claims, keys.app_key(), "RS256")

    def mint(self, **body):
        path = f"/app/installations/{self.hub.installation_id('acme')}/access_tokens"
        return self("POST", path, body, token=self.jwt())

    def only(self, **permissions):
        return self.mint(permissions=permissions).json()["token"]

    def pull(self, **options):
        """Renames app.py and changes its line 10, so the one hunk is lines 7 to 13."""
        files = {"app.py": None, "shop.py": LINES.replace("line 10\n", "ten\n")}
        self.repo.commit(files, branch="topic")
        return self.repo.add_pull("topic", **options)

    def review(self, *anchors, **body):
        comments = [{"path": "shop.py", "body": "Look.", **anchor} for anchor in anchors]
        body = {"event": "COMMENT", "body": "Read.", "comments": comments} | body
        return self("POST", f"{R}/pulls/1/reviews", body)

    def git(self, *args, token=None):
        basic = base64.b64encode(f"x-access-token:{token or self.token}".encode()).decode()
        env = {
            "PATH": os.environ["PATH"],
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_TERMINAL_PROMPT": "0",
            "GIT_CONFIG_COUNT": "1",
            "GIT_CONFIG_KEY_0": "http.extraHeader",
            "GIT_CONFIG_VALUE_0": f"Authorization: Basic {basic}",
            **({"GIT_SSL_CAINFO": str(self.hub.ca_file)} if self.hub.ca_file else {}),
        }
        work = self.hub.folder / "work"
        subprocess.run(["git", "init", "-q", work], env=env, check=True)
        args = [self.hub.clone_url(self.repo) if arg == "origin" else arg for arg in args]
        return subprocess.run(["git", *args], cwd=work, env=env, capture_output=True, text=True)

    def push(self, branch="topic", token=None):
        """Push a new commit on top of the branch."""
        self.git("pull", "origin", branch, token=self.hub.user_token("maintainer"))
        author = ("-c", "user.name=maintainer", "-c", "user.email=maintainer@github.example")
        self.git(*author, "commit", "--allow-empty", "-mMore")
        return self.git("push", "origin", f"HEAD:refs/heads/{branch}", token=token)


def numbers(items):
    return [item["number"] for item in items]


@contextlib.contextmanager
def connect(folder, **options):
    with Sandbox(folder, **options) as hub:
        client = Client(hub)
        with client.session:
            yield client
