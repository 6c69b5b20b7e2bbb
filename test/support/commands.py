"""A repository whose own commands need only a POSIX shell, and edits that pass and fail them."""

import json

from support.cases import done, write

COMPLAINT = "FAILED: the total of 2 and 3 is 6, not 5"
FILES = {
    "total.sh": "echo 0\n",
    "test.sh": """\
[ "$(sh total.sh 0 0)" = 0 ] || exit 1
grep -q '\\$1' total.sh || exit 0
got=$(sh total.sh 2 3)
[ "$got" = 5 ] || { echo "FAILED: the total of 2 and 3 is $got, not 5"; exit 1; }
""",
}
FORMAT = "sed -i 's/ *$//' *.sh"
TEST = "sh test.sh"
FORMATTED = "echo $(($1 + $2))\n"


def with_commands(repo, files=None, **commands):
    """Commit the shell program, and a config.yml with these commands under `changes`."""
    config = json.dumps({"changes": commands or {"format": FORMAT, "test": TEST}})
    return repo.commit(FILES | {".github/agents/config.yml": config} | (files or {}))


def wrong_total(remark=""):
    """The turns of an edit that fails the test."""
    return write("total.sh", f"echo $(($1 * $2)){remark}\n"), done(title="Add up two prices")


def right_total():
    """The turns of an edit that passes the test, and needs formatting."""
    return write("total.sh", "echo $(($1 + $2))   \n"), done(title="Add up two prices")
