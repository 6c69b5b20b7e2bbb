"""The demo's repository: a small shop, a deploy that failed, and a pull request with a bug."""

from typing import Any

from sandbox.records import Job
from sandbox.repo import Repo
from sandbox.service import Sandbox

_WORKFLOW = """\
name: deploy
on:
  push:
    branches: [main]
jobs:
  deploy:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - name: Migrate
        run: psql -v ON_ERROR_STOP=1 -f migrations/002_currency.sql
      - name: Restart
        run: ssh shop systemctl restart shop
"""
_CART = '''\
def total(items):
    """The price of a cart, in cents."""
    return sum(item.price * item.quantity for item in items)
'''
_DISCOUNT = '''

def discounted(items, percent):
    """The price after a discount of 0 to 100 percent, in cents."""
    return total(items) * percent // 100
'''
_MIGRATION = "ALTER TABLE orders ADD COLUMN currency text NOT NULL;"
_ERROR = 'ERROR:  column "currency" of relation "orders" contains null values'
_LOG = (
    "##[group]Run actions/checkout@v4",
    "##[endgroup]",
    "Syncing repository: acme/shop",
    "##[group]Run psql -v ON_ERROR_STOP=1 -f migrations/002_currency.sql",
    "\x1b[36;1mpsql -v ON_ERROR_STOP=1 -f migrations/002_currency.sql\x1b[0m",
    "##[endgroup]",
    f"psql:migrations/002_currency.sql:1: \x1b[31m{_ERROR}\x1b[0m",
    "##[error]Process completed with exit code 3.",
    "Post job cleanup.",
    "Cleaning up orphan processes",
)

INVENTED = "FATAL: password authentication failed for user deploy"
_DIAGNOSIS = {
    "verdict": "real",
    "title": "the currency column has no default",
    "what_failed": "The migration `002_currency.sql` stopped, so the shop was not restarted.",
    "why": "It adds a `NOT NULL` column with no default to `orders`, which already has rows.",
    "what_to_do": "Give `currency` a default in the migration, and merge that.",
    "evidence": [
        {"file": "logs/1.log", "quote": _ERROR},
        {"file": "repo/migrations/002_currency.sql", "quote": _MIGRATION},
    ],
}
_FINDING = {
    "file": "shop/cart.py",
    "quote": "return total(items) * percent // 100",
    "severity": "high",
    "problem": "This is the discount, not the price after it: 10% off charges 10%.",
    "suggestion": "    return total(items) * (100 - percent) // 100",
}

ANSWERS: dict[str, list[dict[str, Any]]] = {
    "deploy-doctor": [
        {
            **_DIAGNOSIS,
            "why": "The database password is wrong.",
            "evidence": [{"file": "logs/1.log", "quote": INVENTED}],
        },
        _DIAGNOSIS,
    ],
    "pr-reviewer": [{"summary": "Adds percentage discounts to the cart.", "findings": [_FINDING]}],
}
"""What stands in for the model, in order. They were written for the demo."""


def open_shop(hub: Sandbox) -> Repo:
    files = {".github/workflows/deploy.yml": _WORKFLOW, "shop/cart.py": _CART}
    repo = hub.add_repo("acme/shop", files=files)
    repo.commit({"migrations/002_currency.sql": f"{_MIGRATION}\n"}, "currency", "Add a currency")
    repo.merge(repo.add_pull("currency", title="Store each order's currency"))
    log = "".join(f"2026-01-01T09:00:{n:02}.0000000Z {line}\n" for n, line in enumerate(_LOG))
    steps = [("Migrate", "failure"), ("Restart", "skipped")]
    repo.add_run(jobs=[Job(name="deploy", log=log, steps=steps)])
    repo.commit({"shop/cart.py": _CART + _DISCOUNT}, "discounts", "Add discounts")
    repo.add_pull("discounts", title="Add discounts")
    return repo
