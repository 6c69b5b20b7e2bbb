#!/usr/bin/env bash
# Sets up everything that the tests need and runs them: test/run.sh [pytest arguments]
# Needs Python 3.11+ (PYTHON names another) and git. Paths may be relative to where you stand.
set -euo pipefail

root=$(CDPATH='' cd -- "$(dirname -- "$0")/.." && pwd)
venv=$root/.venv

die() {
  echo "test/run.sh: $1" >&2
  exit 2
}

recent() {
  "$1" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null
}

find_python() {
  for python in "${PYTHON:-python3}" python3.13 python3.12 python3.11 python; do
    if recent "$python"; then return; fi
  done
  die "needs Python 3.11 or newer on the PATH, or named in PYTHON"
}

command -v git >/dev/null || die "needs git"

if ! recent "$venv/bin/python" || [ ! -e "$venv/bin/pip" ]; then
  find_python
  "$python" -m venv --clear "$venv" ||
    die "could not make $venv (on Debian and Ubuntu: apt-get install python3-venv)"
fi

# The path counts too: an editable install points at the folder that it was made in.
wanted=$({ echo "$root"; cat "$root/pyproject.toml" "$root/constraints.txt"; } | cksum)
if [ "$wanted" != "$(cat "$venv/installed" 2>/dev/null)" ]; then
  echo "Installing into $venv" >&2
  (cd "$root" && "$venv/bin/python" -m pip install --quiet --disable-pip-version-check \
    --constraint constraints.txt --editable '.[dev,claude,kubernetes]')
  echo "$wanted" >"$venv/installed"
fi

# Bytecode is kept in one place, so that no worker or inner run of pytest compiles the tests again.
export PYTHONPYCACHEPREFIX=$root/.cache/pycache
unset PYTHONDONTWRITEBYTECODE

"$venv/bin/python" "$root/test/prepare.py"

# Stay where we are only if an argument names a path from here.
start=$root
for argument in "$@"; do
  if [ -e "${argument%%::*}" ]; then start=$PWD; fi
done
cd "$start"
exec "$venv/bin/python" -m pytest -n auto "$@"
