"""The sample's report, in a real browser."""

import shutil

import pytest
from playwright.sync_api import sync_playwright
from support import SAMPLE, cli, view


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "llama.html"
    cli("report", SAMPLE, "-o", path)
    return path


@pytest.fixture
def page(report):
    """Fails the test if the page complains or asks for anything."""
    events = []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.on("console", lambda message: events.append(message.text))
        page.on("pageerror", events.append)
        page.on("request", lambda request: events.append(request.url))
        page.goto(report.as_uri())
        yield page
    assert events == [report.as_uri()]


def test_it_is_small(report):
    assert report.stat().st_size < 3_000_000


def test_a_table_sorts_and_searches_and_a_link_leads_to_its_region(page):
    table = page.locator("#regions table").first
    table.get_by_role("button", name="Ratio", exact=True).click()
    expected = [row["region"] for row in sorted(view(SAMPLE), key=lambda row: -row["ratio"])]
    assert table.locator("a").all_inner_texts() == expected
    page.locator("#regions .search").fill(expected[3].upper())
    (link,) = table.locator("a:visible").all()
    link.click()
    assert expected[3] in page.locator("article:target h3").inner_text()


def test_figures_switch_and_a_segment_shows_its_code(page):
    page.locator("#regions select").select_option(index=2)
    assert [mode.is_visible() for mode in page.locator("#regions .mode").all()] == [False, False, True]
    sides = page.locator("#segments .sides").first
    sides.locator(".side").first.locator("[data-key='7']").click()
    assert "__global__" in sides.locator(".detail:visible").inner_text()
    assert sides.locator(".lit").count() >= 2


def test_it_fits_a_phone(page):
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
