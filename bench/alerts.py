"""Count the reviewer's alerts for credentials, as if a pull request added every file of a tree.

    python bench/alerts.py [FOLDER ...]

The default is this environment's installed packages. Each alert is printed as a place, with no
text. The benchmark then makes up credentials of every shape, and counts those that raise an alert.
"""

import argparse
import base64
import json
import random
import string
import sysconfig
from collections.abc import Iterator
from pathlib import Path

from lib.base.secrets import Secrets
from lib.config.rules import Rules
from lib.evidence.credentials import CredentialFinder

ALNUM = string.ascii_letters + string.digits
BASE64, URL_SAFE, HEX = ALNUM + "+/", ALNUM + "-_", "0123456789abcdef"
BASE32 = string.ascii_uppercase + "234567"
WORDS = ("summer", "falcon", "secret", "orange", "winter", "dragon", "password", "admin", "test")
# Each made-up credential comes after these lines, which must not hide it.
HARMLESS = "db = postgres://postgres:postgres@localhost/test\nkey = AKIA" + "IOSFODNN7EXAMPLE\n"


def made_up(chance: random.Random) -> dict[str, str]:
    """One credential of each kind, as it would stand in a file."""

    def some(alphabet: str, size: int) -> str:
        return "".join(chance.choices(alphabet, k=size))

    def key(lines: int, width: int, end: str = "\n") -> str:
        begin, finish = (f"-----{word} PRIVATE KEY-----" for word in ("BEGIN", "END"))
        return end.join([begin, *(some(BASE64, width) for _ in range(lines)), finish])

    def part(**claims: str) -> str:
        return base64.urlsafe_b64encode(json.dumps(claims).encode()).decode().rstrip("=")

    login = base64.b64encode(f"deploy:{some(ALNUM, 16)}".encode()).decode()
    chosen = chance.choice(WORDS).title() + chance.choice(WORDS) + some(string.digits, 2)
    return {
        "private key": key(25, 64),
        "private key in JSON": key(25, 64, "\\n"),
        "private key in short lines": key(2, 32),
        "age": "AGE-SECRET-KEY-1" + some(BASE32, 58),
        "GitHub": f"gh{some('pousr', 1)}_{some(ALNUM, 36)}",
        "GitHub, fine-grained": f"github_pat_{some(ALNUM, 22)}_{some(ALNUM, 59)}",
        "GitLab": "glpat-" + some(URL_SAFE, 20),
        "Anthropic": "sk-ant-api03-" + some(URL_SAFE, 95),
        "OpenAI": "sk-" + some(ALNUM, 48),
        "Hugging Face": "hf_" + some(string.ascii_letters, 34),
        "AWS key id": "AKIA" + some(BASE32, 16),
        "AWS secret in a profile": "aws_secret_access_key = " + some(BASE64, 40),
        "AWS secret in a variable": "AWS_SECRET_ACCESS_KEY=" + some(BASE64, 40),
        "Google": "AIza" + some(URL_SAFE, 35),
        "Azure": f"AccountKey={some(BASE64, 86)}==",
        "DigitalOcean": "dop_v1_" + some(HEX, 64),
        "Tailscale": f"tskey-auth-{some(ALNUM, 12)}-{some(ALNUM, 32)}",
        "npm": "npm_" + some(ALNUM, 36),
        "PyPI": "pypi-AgE" + some(URL_SAFE, 150),
        "Stripe": "sk_live_" + some(ALNUM, 24),
        "Slack": f"xoxb-{some(string.digits, 12)}-{some(string.digits, 13)}-{some(ALNUM, 24)}",
        "Slack webhook": f"hooks.slack.com/services/T{some(BASE32, 8)}/{some(ALNUM, 24)}",
        "Discord": f"discord.com/api/webhooks/{some(string.digits, 18)}/{some(URL_SAFE, 68)}",
        "JWT": f"{part(alg='HS256')}.{part(sub=some(HEX, 12))}.{some(URL_SAFE, 43)}",
        "Bearer header": "Authorization: Bearer " + some(URL_SAFE, 24),
        "Basic header": f"Authorization: Basic {login}",
        "header in capitals": "AUTHORIZATION: token " + some(HEX, 40),
        "password, public host": f"postgres://app:{some(ALNUM, 12)}@db.shop.example.io/shop",
        "password with signs": f"redis://:a{some(ALNUM + '!#$%&()*+,-.:;=?[]^_{|}~', 15)}@10.0.0.5",
        "password that a person chose": f"mysql://root:{chosen}@db.shop.example.io/shop",
        "password, localhost": f"postgres://app:{some(ALNUM, 16)}@localhost/shop",
        "password, service name": f"postgres://app:{some(HEX, 16)}@db/shop",
    }


def texts(folder: Path) -> Iterator[tuple[Path, str]]:
    for path in sorted(folder.rglob("*")):
        if path.suffix != ".pyc" and path.is_file() and path.stat().st_size <= 5_000_000:
            data = path.read_bytes()
            if b"\0" not in data[:8000]:  # git's test for a binary file
                yield path.relative_to(folder), data.decode(errors="replace").replace("\r\n", "\n")


def count_alerts(folder: Path, secrets: Secrets, finder: CredentialFinder) -> None:
    files = lines = shaped = alerts = 0
    for path, text in texts(folder):
        files, lines = files + 1, lines + text.count("\n")
        if secrets.first_in(text) is not None:
            shaped += 1
            if (start := finder.first_in(text, str(path))) is not None:
                alerts += 1
                line = text.count("\n", 0, start) + 1
                print(f"  {path}:{line}")
    print(f"{folder}: {files:,} files, {lines:,} lines; {shaped} match a shape, {alerts} alert")


def count_caught(each: int, finder: CredentialFinder) -> None:
    chance, missed = random.Random(1), dict[str, int]()
    for _ in range(each):
        for kind, text in made_up(chance).items():
            start = finder.first_in(HARMLESS + text, "settings")
            missed[kind] = missed.get(kind, 0) + (start is None or start < len(HARMLESS))
    for kind, number in missed.items():
        if number:
            print(f"  missed {number:,} of {each:,}: {kind}")
    total = each * len(missed)
    print(f"made up, of {len(missed)} kinds: {total - sum(missed.values()):,} of {total:,} alert")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "folders", type=Path, nargs="*", default=[Path(sysconfig.get_path("purelib"))]
    )
    parser.add_argument("--each", type=int, default=1000, help="made-up credentials of each kind")
    options = parser.parse_args()
    secrets = Secrets(Rules().credential_shapes())
    finder = CredentialFinder(secrets, Rules())
    for folder in options.folders:
        if not folder.is_dir():
            parser.error(f"{folder} is not a folder")
        count_alerts(folder, secrets, finder)
    count_caught(options.each, finder)


if __name__ == "__main__":
    main()
