"""`--env-file`, as editors and shells save one."""

import pytest

DOCTOR = "deploy-doctor"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_as_typed_is_enough_to_run(world, encoding):
    (world.cwd / "a.env").write_text(
        "# Olá\n\nexport REPO = 'acme/shop'  # ours\nLOG_LINES=  # as usual\n"
        f'GH_APP_ID={world.hub.app_id} \nGH_APP_PRIVATE_KEY_B64="{world.hub.private_key_pem}"',
        encoding,
        newline="\r\n",
    )
    unset = dict.fromkeys(("REPO", "GH_APP_ID", "GH_APP_PRIVATE_KEY_B64"))

    result = world.agent(DOCTOR, "--env-file", "a.env", **unset)

    assert (result.code, result.out) == (0, "acme/shop deploy-doctor: nothing to do\n"), result


def test_the_environment_wins_and_then_the_last_file(world):
    (world.cwd / "a.env").write_text("REPO=acme/a\nLOG_FORMAT=json\n")
    (world.home / "b.env").write_text("REPO=acme/b\n")
    both = ("--env-file", "a.env", "--env-file=~/b.env")

    assert world.agent(DOCTOR, *both).json["repo"] == "acme/shop"
    assert world.agent(*both, DOCTOR, REPO="").json["repo"] == "acme/b"


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (None, "cannot be read"),
        (b"\x00\x01hidden", "no text file"),
        (b"REPO=acme/shop\n\n\nGH_TOKEN: hidden\n", "line 4 is not NAME=value"),
        (b"KEY=-----BEGIN RSA PRIVATE KEY-----\nhidden\n", "line 2 is not NAME=value"),
        ("UPDATE_LABELS=hidden ✅".encode(), "Set PYTHONUTF8=1"),
        (b'GH_TOKEN="hidden\n', "line 1 is not NAME=value"),
    ],
)
def test_a_wrong_file_gives_one_line_and_no_value(world, content, said):
    if content:
        (world.cwd / "a.env").write_bytes(content)

    result = world.tick("--env-file", "a.env", LC_ALL="C", PYTHONUTF8=0)

    (line,) = result.err.splitlines()
    assert (result.code, world.hub.requests) == (2, [])
    assert said in line and "hidden" not in line
