"""What a repository's commands can and cannot do under real bubblewrap."""

import pytest
from support import boxes

FETCH = "python3 -c 'import sys, urllib.request as web; web.urlopen(sys.argv[1])'"


@pytest.mark.parametrize("case", boxes.CASES, ids=lambda case: case.__name__)
def test_the_box(bubblewrap, case):
    case(bubblewrap)

    assert list(bubblewrap.tmp.iterdir()) == []


@pytest.mark.parametrize(("network", "reached"), [("", []), ("1", ["lock", "setup"])])
def test_only_lock_and_setup_can_have_the_network(bubblewrap, network, reached):
    bubblewrap.env["RUNNER_NETWORK"] = network

    assert boxes.reached_with(bubblewrap, FETCH) == reached
