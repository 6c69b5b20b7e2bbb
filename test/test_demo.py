"""`agent demo` needs no account, and touches none of the user's own."""

from support.cases import finding, review

from sandbox import shop


def test_the_demo_posts_catches_an_invented_quote_and_then_rests(world):
    result = world.agent("demo", CLAUDE_BIN="no-such-program")

    assert result.code == 0, result
    introduction, first, second = result.out.split("\n===== ")
    assert "recorded" in introduction
    assert "rejected evidence 1: the quote is not in that file" in result.err
    assert shop.INVENTED not in first
    assert "contains null values" in first
    assert "```suggestion" in first
    assert "0 writes, 0 model calls" in second
    assert (world.hub.requests, world.model.calls) == ([], 0)
    assert not (world.folder / "memory").exists()
    assert [*world.tmp.iterdir(), *world.home.iterdir()] == []


def test_the_live_demo_asks_claude_code(world):
    quote = finding("return total(items) * percent // 100", "shop/cart.py", problem="Asked live.")
    world.model.play({"answer": shop.ANSWERS["deploy-doctor"][1]}, review(quote))

    result = world.agent("demo", "--live", "--json")

    assert [tick["model_calls"] for tick in result.json["ticks"]] == [2, 0]
    assert "Asked live." in result.json["posts"][-1]["body"]


def test_the_live_demo_says_how_to_get_a_credential(world):
    result = world.agent("demo", "--live", ANTHROPIC_API_KEY=None)

    assert result.code == 2
    assert "claude setup-token" in result.err
