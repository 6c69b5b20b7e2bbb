"""The stand-in refuses and ignores what GitHub does about check runs."""

from support.sandbox_client import R, connect


def test_who_may_write_a_check_run_and_what(tmp_path):
    with connect(tmp_path) as api:
        hub, path = api.hub, f"{R}/check-runs"
        body = {"name": "review", "head_sha": api.repo.tip(), "conclusion": "failure"}
        assert api.mint(permissions={"checks": "write"}).status_code == 422
        hub.permissions["checks"] = "write"
        token, action = api.only(checks="write"), hub.actions_token(api.repo, hub.permissions)
        url = api("POST", path, body, token).json()["url"]
        too_long = {"output": {"title": "Long", "summary": "é" * 40_000}}

        for reply, status, said in [
            (api("POST", path, body, api.only(checks="read")), 403, "not accessible"),
            (api("GET", f"{R}/commits/main/check-runs"), 403, "not accessible"),
            (api("POST", path, body, hub.user_token("maintainer")), 403, "via a GitHub App"),
            (api("PATCH", url, {"conclusion": "success"}, action), 403, "by its GitHub App"),
            (api("POST", path, body | {"head_sha": "1" * 40}, token), 422, "No commit found"),
            (api("POST", path, body | {"conclusion": "stale"}, token), 422, "conclusion"),
            (api("POST", path, body | too_long, token), 422, "bytesize"),
            (api("PATCH", url, {"status": "queued"}, token), 200, "failure"),
        ]:
            assert (reply.status_code, said in reply.text) == (status, True), reply.text
        assert [run.status for run in api.repo.check_runs] == ["completed"]
