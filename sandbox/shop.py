"""The demo's repository, a small shop, and what happens in it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import timedelta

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
CART = '''\
def total(items):
    """The price of a cart, in cents."""
    return sum(item.price * item.quantity for item in items)
'''
_CONFIG = "deploy:\n  group: true\n  close_on_pass: true\n"
_COMMANDS = "changes:\n  format: sed -i 's/ *$//' shop/*.sh\n  test: sh test/price.sh\n"
PRICE_TEST = """\
got=$(sh shop/price.sh 1005)
[ "$got" = "{0}" ] || {{ echo "FAILED: expected {0}, got $got"; exit 1; }}
"""
_DISCOUNT = '''

def discounted(items, percent):
    """The price after a discount of 0 to 100 percent, in cents."""
    return total(items) * percent // 100
'''
MIGRATION = "ALTER TABLE orders ADD COLUMN currency text NOT NULL;"
ERROR = 'ERROR:  column "currency" of relation "orders" contains null values'
_LOG = (
    "##[group]Run actions/checkout@v4",
    "##[endgroup]",
    "Syncing repository: acme/shop",
    "##[group]Run psql -v ON_ERROR_STOP=1 -f migrations/002_currency.sql",
    "\x1b[36;1mpsql -v ON_ERROR_STOP=1 -f migrations/002_currency.sql\x1b[0m",
    "##[endgroup]",
    f"psql:migrations/002_currency.sql:1: \x1b[31m{ERROR}\x1b[0m",
    "##[error]Process completed with exit code 3.",
    "Post job cleanup.",
    "Cleaning up orphan processes",
)
_TEST_LOG = (
    "##[group]Run pytest",
    "##[endgroup]",
    "FAILED test/test_cart.py::test_an_empty_cart - ZeroDivisionError: division by zero",
    "##[error]Process completed with exit code 1.",
)
_FLAKY_LOG = (
    *_TEST_LOG[:2],
    "FAILED test/test_checkout.py::test_pay - TimeoutError: the cart was still locked",
    _TEST_LOG[-1],
)
SHIPPING = "SHIPPING_CENTS = 4.99"
SHIPPING_ERROR = "FAILED test/test_cart.py::test_whole_cents - AssertionError: 4.99 is not an int"
_SHIPPING_LOG = (*_TEST_LOG[:2], SHIPPING_ERROR, _TEST_LOG[-1])

SNAPSHOT = """\
shop.service active (running)
postgresql.service active (running)
disk / 34% full
disk /var/lib/postgresql 91% full
"""


@dataclass(frozen=True)
class Scene:
    title: str
    happen: Callable[[Repo], object] = lambda repo: None
    agents: Sequence[str] = ()
    """Those that are run by name. With none, it is a tick."""
    needs_runner: bool = False


def open_shop(hub: Sandbox) -> Repo:
    files = {
        ".github/agents/config.yml": _CONFIG,
        ".github/workflows/deploy.yml": _WORKFLOW,
        "shop/cart.py": CART,
    }
    hub.permissions |= {"checks": "write", "statuses": "read"}
    repo = hub.add_repo("acme/shop", files=files)
    repo.add_run(conclusion="success", age=timedelta(hours=3))
    _merge_the_currency(repo, "currency", minutes_ago=45)
    repo.commit({"shop/cart.py": CART + _DISCOUNT}, "discounts", "Add discounts")
    repo.add_pull("discounts", title="Add discounts")
    return repo


def _merge_the_currency(repo: Repo, branch: str, minutes_ago: int) -> None:
    repo.commit({"migrations/002_currency.sql": f"{MIGRATION}\n"}, branch, "Add a currency")
    repo.merge(repo.add_pull(branch, title="Store each order's currency"))
    _fail_deploy(repo, minutes_ago)


def _fail_deploy(repo: Repo, minutes_ago: int) -> None:
    steps = [("Migrate", "failure"), ("Restart", "skipped")]
    job = Job(name="deploy", log=_stamped(_LOG), steps=steps)
    repo.add_run(jobs=[job], age=timedelta(minutes=minutes_ago))


def _merge_a_bystander(repo: Repo) -> None:
    repo.commit({"docs/returns.md": "Returns are free.\n"}, "returns", "Describe returns")
    repo.merge(repo.add_pull("returns", title="Describe returns"))
    _fail_deploy(repo, minutes_ago=25)


def _ask_for_a_revert(repo: Repo) -> None:
    issue = repo.issues[0]
    which = "" if "**Suspect:**" in (issue.body or "") else " #1"  # a live model may name none
    repo.add_comment(issue.number, f"@{Sandbox.slug} revert{which}")


def _merge_the_revert(repo: Repo) -> None:
    repo.merge(repo.pulls[-1])
    repo.add_run(conclusion="success", age=timedelta(minutes=10))


def _fail_two_checks(repo: Repo) -> None:
    """One of the two once failed on the default branch too, and passed when it was re-run."""
    flaky = Job(name="checkout", log=_stamped(_FLAKY_LOG), steps=[("Test", "failure")])
    real = Job(name="cart", log=_stamped(_SHIPPING_LOG), steps=[("Test", "failure")])
    repo.rerun(repo.add_run("test", jobs=[flaky]), "success", [Job("checkout", "success")])
    repo.commit({"shop/shipping.py": f"{SHIPPING}\n"}, "shipping", "Charge for shipping")
    repo.add_pull("shipping", title="Charge for shipping")
    repo.add_run("test", branch="shipping", event="pull_request", jobs=[flaky, real])


def _stamped(lines: Sequence[str]) -> str:
    return "".join(f"2026-01-01T09:00:{n:02}.0000000Z {line}\n" for n, line in enumerate(lines))


def _label_an_issue(repo: Repo) -> None:
    wish = "Add `mean_price(items)` to `shop/cart.py`: the mean price of an item, in cents."
    repo.label(repo.add_issue("Show a cart's mean price", wish), "agent-ready")


def _add_commands_and_label_an_issue(repo: Repo) -> None:
    files = {
        ".github/agents/config.yml": _CONFIG + _COMMANDS,
        "shop/price.sh": 'echo "$1 cents"\n',
        "test/price.sh": PRICE_TEST.format("1005 cents"),
    }
    repo.commit(files, message="Tell the agents how to format and test")
    wish = "`shop/price.sh` should print 1005 cents as 10.05."
    repo.label(repo.add_issue("Print prices in euros", wish), "agent-ready")


def _check(repo: Repo, conclusion: str) -> None:
    job = Job(name="test", conclusion=conclusion, log=_stamped(_TEST_LOG))
    branch = repo.pulls[-1].branch
    repo.add_run("test", branch=branch, event="pull_request", conclusion=conclusion, jobs=[job])


def _ask(repo: Repo) -> None:
    repo.add_comment(repo.pulls[1].number, f"@{Sandbox.slug} is this ready?")


def _update_branch(repo: Repo) -> None:
    main = repo.commit({"README.md": "# Shop\n"}, message="Add a README")
    repo.store.merge("refs/heads/discounts", main, "Merge branch 'main'", repo.clock.now())
    repo.sync_pulls()


def _push_a_fix(repo: Repo) -> None:
    fixed = _DISCOUNT.replace("* percent", "* (100 - percent)")
    repo.commit({"shop/cart.py": CART + fixed}, "discounts", "Charge what is left")


def _disagree(repo: Repo) -> None:
    pull = repo.pulls[1]
    unresolved = [c for c in pull.review_comments if not c.in_reply_to_id and not c.resolved_by]
    for thread in unresolved[-1:]:  # a live model may have left none
        repo.add_review_comment(pull, "The admin form only accepts 0 to 100.", reply_to=thread)


def _object(repo: Repo) -> None:
    repo.react(repo.issues[0])
    repo.add_comment(repo.issues[0].number, "We never give money columns a default. Backfill them.")


SCENES = (
    Scene("First tick: a merge has broken the deploy, and a pull request is open"),
    Scene("Second tick: nothing is new"),
    Scene("A maintainer asks a question", _ask),
    Scene('Someone presses "Update branch", which needs no model', _update_branch),
    Scene("The author pushes a fix", _push_a_fix),
    Scene("A maintainer disagrees with the last finding", _disagree),
    Scene("A maintainer gives the diagnosis a 👎, and says why", _object, ["feedback"]),
    Scene("A bystander merges while the deploy is broken", _merge_a_bystander),
    Scene("A maintainer asks for a revert, which needs no model", _ask_for_a_revert),
    Scene("The revert is merged, and the deploy recovers", _merge_the_revert),
    Scene(
        "The change comes back and fails again, and the doctor has the lesson",
        lambda repo: _merge_the_currency(repo, "currency-again", minutes_ago=5),
    ),
    Scene("Two checks fail on a pull request, and one is flaky", _fail_two_checks, ["ci-doctor"]),
    Scene("The daily digest", agents=["health-digest"]),
    Scene("A maintainer labels an issue agent-ready", _label_an_issue, ["issue-worker"]),
    Scene("Its pull request's check is red", lambda r: _check(r, "failure"), ["issue-worker"]),
    Scene("After the repair it is green", lambda r: _check(r, "success"), ["issue-worker"]),
    Scene("A maintainer merges it", lambda repo: repo.merge(repo.pulls[-1]), ["issue-worker"]),
    Scene(
        "The repository names its commands, so the next change is tested before the push",
        _add_commands_and_label_an_issue,
        ["issue-worker"],
        needs_runner=True,
    ),
)
