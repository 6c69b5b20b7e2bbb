"""The board, in a real browser."""

from datetime import timedelta

from support.cases import diagnosis, failed_deploy, open_pull, ready_issue
from test_status import add_reports

CLIPPED = """[...document.querySelectorAll('li')]
    .filter(row => row.scrollWidth > row.clientWidth).map(row => row.innerText)"""
BACKGROUND = "getComputedStyle(document.body).backgroundColor"


def test_the_board_is_inert_self_contained_and_fits_a_phone(world, browser):
    repo, board = world.repo, world.cwd / "board.html"
    world.hub.add_repo("acme/docs")
    markup = f'"></a><img src="{world.hub.url}/x.png"><script>document.title=1</script>'
    secret = world.env["ANTHROPIC_API_KEY"]
    ready_issue(repo)
    ready_issue(repo, title=f"{markup} {secret} {'W' * 70}", by="stranger")
    for day in range(1, 14):
        for number in range(day * 7 % 4):
            conclusion = "failure" if (day + number) % 5 == 0 else "success"
            repo.add_run(conclusion=conclusion, age=timedelta(days=day, minutes=1))
    failed_deploy(repo)
    open_pull(repo)
    world.model.play(diagnosis())
    world.tick(MAX_CALLS_PER_TICK=1, LOOKBACK_HOURS=1)
    add_reports(world, [("acme/shop", day, day * 5 % 7 / 4) for day in range(1, 14)])
    result = world.agent("status", "--html", board, REPO="acme/shop acme/docs acme/gone")
    assert result.code == 2, result
    assert secret not in board.read_text() + result.out

    backgrounds = set()
    for width, scheme in ((1200, "light"), (340, "dark")):
        browser.open(board, width, scheme)
        browser.screenshot(world.folder / f"{scheme}.png")
        assert [url for url in browser.requests if url != "data:,"] == [board.as_uri()]
        assert browser.evaluate("document.querySelectorAll('script, img').length") == 0
        assert browser.evaluate("document.documentElement.scrollWidth") <= width
        assert browser.evaluate(CLIPPED) == []
        backgrounds.add(browser.evaluate(BACKGROUND))
    assert len(backgrounds) == 2

    shop, docs, gone = (browser.evaluate(f"window['repo-{n}'].innerText") for n in (1, 2, 3))
    assert markup in shop and "the database address is missing" in shop
    assert "No deploy ended" in docs and "No deploy ended" not in gone
    assert "Could not read the repository" in gone
    bars = "[...document.querySelectorAll('#repo-1 .cost')].map(bar => bar.getBBox().height)"
    heights = browser.evaluate(bars)
    assert (len(heights), max(heights), heights[-8]) == (14, 80, 0)
