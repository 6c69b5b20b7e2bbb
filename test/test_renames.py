"""Memory follows a repository's id, whatever it is called."""

import pytest
from support.ticks import logless_deploy

pytestmark = pytest.mark.parametrize("memory_url", ["sqlite", "postgres"], indirect=True)


@pytest.fixture
def taught(world, memory_url):
    world.env |= {"AGENTS_DB_URL": memory_url, "REPO": "acme/*", "MENTION_NAME": "bot"}
    world.repo.add_comment(world.repo.add_issue().number, "@bot remember Prices are in cents.")
    logless_deploy(world.repo)
    assert world.tick().code == 0
    return world


def knows_the_lesson(world, name):
    return "Prices are in cents." in world.agent("lessons", "--repo", name).out


def test_lessons_and_history_follow_a_rename(taught):
    taught.hub.rename(taught.repo, "acme/Store")
    taught.tick(REPO="acme/store", GH_APP_ID="7")  # it fails, and leaves rows under the new name

    result = taught.tick()

    assert result.out.count("nothing to do") == 7, result
    assert knows_the_lesson(taught, "acme/store") and not knows_the_lesson(taught, "acme/shop")
    assert taught.agent("history", "--repo", "acme/store", "--json").json["reports"]


def test_a_new_repository_that_takes_the_old_name_inherits_nothing(taught):
    taught.hub.rename(taught.repo, "acme/store")
    taught.hub.add_repo("acme/shop")

    assert taught.tick(REPO="acme/shop").code == 0
    assert not knows_the_lesson(taught, "acme/shop")
    assert taught.tick().code == 0
    assert knows_the_lesson(taught, "acme/store")
