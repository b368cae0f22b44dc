"""Reports, in a real browser."""

import platform
import re
import shutil
from contextlib import contextmanager

import pytest
from large_runs import run_of_regions, trace_of_kernels
from playwright.sync_api import expect, sync_playwright
from support import CASES, ROOT, SAMPLE, cli, edited, view

SYNC_TRACE = ROOT / "tests/data/import/h100_planted_sync.json.gz"
MOST_BYTES = 5_000_000


def report_of(run, folder):
    cli("report", run, "-o", folder / "report.html")
    return folder / "report.html"


@pytest.fixture(scope="module")
def browser():
    is_ubuntu = (
        platform.freedesktop_os_release()["ID"] == "ubuntu"
    )  # There, set-up installs Playwright's own.
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=None if is_ubuntu else shutil.which("chromium"))


@contextmanager
def opened(browser, report):
    """Fails the test if the page is too large, complains, asks for anything or links to nothing."""
    assert report.stat().st_size < MOST_BYTES
    events = []
    with browser.new_page() as page:
        page.on("console", lambda message: events.append(message.text))
        page.on("pageerror", events.append)
        page.on("request", lambda request: events.append(request.url))
        page.goto(report.as_uri())
        assert not page.evaluate(
            """[...document.querySelectorAll('a[href]')].map((link) => link.getAttribute('href'))
                .filter((address) => !document.getElementById(address.slice(1)))"""
        )
        yield page
    assert events == [report.as_uri()]


@pytest.fixture(scope="module")
def sample_report(tmp_path_factory):
    return report_of(SAMPLE, tmp_path_factory.mktemp("sample"))


@pytest.fixture(scope="module")
def sync_run(tmp_path_factory):
    """An H100's trace of a script that calls .item() on each gradient."""
    run = tmp_path_factory.mktemp("sync") / "sync.fusescope"
    cli("import", "-o", run, SYNC_TRACE)
    report_of(run, run.parent)
    return run


@pytest.fixture
def page(browser, sample_report):
    with opened(browser, sample_report) as page:
        yield page


@pytest.fixture
def sync_page(browser, sync_run):
    with opened(browser, sync_run.parent / "report.html") as page:
        yield page


def fact(page, topic):
    return page.locator(f"#span dt:text-is('{topic}') + dd")


def left_out(page, section, items):
    """How many are shown, and of how many."""
    note = page.locator(f"#{section} .left-out", has_text=items).first.text_content()
    missing, whole = map(int, re.match(r"Left out: (\d+) of (\d+)", note).groups())
    return whole - missing, whole


def test_the_first_screen_has_the_step_its_phases_and_the_ranked_findings(sync_page, sync_run):
    expect(sync_page.locator(".headlines")).to_contain_text(
        f"{view(sync_run, 'ranks')[0]['step_us'] / 1e3:.1f} ms"
    )
    expect(sync_page.locator(".headlines")).to_contain_text("peak FLOP/s")
    expect(sync_page.locator(".phases [data-row]", has_text="backward")).to_be_in_viewport()
    findings = view(sync_run, "findings")
    cards = sync_page.locator(".finding")
    kinds = [f"{place}. {row['kind']}" for place, row in enumerate(findings, 1)]
    assert cards.locator(".finding-kind").all_inner_texts() == kinds
    expect(cards.first).to_be_in_viewport(ratio=1)
    for text in (
        f"{findings[0]['worth_us'] / 1e3:.2f} ms",
        findings[0]["source"],
        findings[0]["advice"][:20],
    ):
        expect(cards.first).to_contain_text(text)
    assert "`" not in sync_page.locator("main").inner_text()
    expect(sync_page.locator("#compare")).to_contain_text("fusescope record")


def test_a_finding_leads_to_its_gap_kernel_and_source_line(sync_page, sync_run):
    page, heading = sync_page, sync_page.locator("#span h3")
    (finding,) = view(sync_run, "findings", kind="sync")
    page.locator(".finding", has=page.get_by_text(re.compile(r"^\d+\. sync$"))).locator(
        ".finding-advice"
    ).click()
    expect(heading).to_be_in_viewport()
    expect(heading).to_contain_text("GPU idle, sync: ")
    expect(fact(page, "Source")).to_contain_text(finding["source"])
    expect(page.locator("#why")).to_contain_text(finding["advice"][:20])

    kernel = fact(page, "Kernel before").inner_text()
    fact(page, "Kernel before").get_by_role("button").click()
    expect(heading).to_contain_text(kernel)
    expect(fact(page, "Launch")).to_contain_text("cuda")
    expect(fact(page, "Op")).to_contain_text("aten::")

    line = fact(page, "Source").inner_text()
    assert line.startswith(finding["source"])
    fact(page, "Source").get_by_role("button").click()
    expect(heading).to_contain_text(line)
    page.go_back()
    expect(page.locator(".finding").first).to_be_in_viewport()


def test_a_gap_is_painted_in_its_causes_colour_and_can_be_clicked(sync_page):
    sync_page.locator("[data-evidence]").first.click()
    gap = sync_page.locator("#span h3").inner_text()
    canvas = sync_page.locator("canvas")
    # The chosen gap is the widest stretch of its colour.
    middle = canvas.evaluate(
        """(canvas) => {
          const keys = [...document.querySelectorAll(".causes g")];
          const key = keys.findLast((g) => /waited for the GPU/.test(g.textContent));
          const wanted = getComputedStyle(key.lastElementChild).fill;
          const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
          let [length, longest, end] = [0, 0, 0];
          for (let at = 0; at < data.length / 4; ++at) {
            const [red, green, blue, alpha] = data.subarray(4 * at, 4 * at + 4);
            length = alpha === 255 && `rgb(${red}, ${green}, ${blue})` === wanted ? length + 1 : 0;
            if (length > longest) [longest, end] = [length, at];
          }
          return { x: (end % canvas.width) - longest / 2, y: Math.floor(end / canvas.width) + 2 };
        }"""
    )
    canvas.click(position={"x": 2, "y": middle["y"]})
    expect(sync_page.locator("#span h3")).to_contain_text("Click a bar")
    canvas.click(position=middle)
    expect(sync_page.locator("#span h3")).to_have_text(gap)


def test_the_timeline_zooms_measures_and_searches(sync_page):
    def measured_ms():
        box = sync_page.locator("canvas").bounding_box()
        sync_page.mouse.move(box["x"] + 300, box["y"] + 8)
        sync_page.mouse.down()
        sync_page.mouse.move(box["x"] + 600, box["y"] + 8)
        sync_page.mouse.up()
        return float(sync_page.locator("#stretch").inner_text().removesuffix(" ms selected."))

    sync_page.locator("nav").get_by_text("Step").click()
    whole_ms = measured_ms()
    sync_page.locator("#step").get_by_label("Zoom in").click()
    assert measured_ms() == pytest.approx(whole_ms / 2, rel=0.02)
    sync_page.locator("#find").fill("FUSED_ADAM")
    sync_page.locator("#find").press("Enter")
    expect(sync_page.locator("#span h3")).to_contain_text("aten::_fused_adamw_")


def test_a_module_filters_ops_and_roofline_and_an_op_leads_to_the_step(sync_page, sync_run):
    inside = {"Block_1"}
    for row in view(sync_run, "modules"):
        if row["parent"] in inside:
            inside.add(row["module"])
    ops = [row for row in view(sync_run, "ops") if row["module"] in inside]
    sync_page.locator(".tree").get_by_role("button", name="Block_1").click()
    rows, markers = (
        sync_page.locator(".ops tbody tr:visible"),
        sync_page.locator(".roofline [data-row]:visible"),
    )
    assert rows.locator("td:first-child").all_inner_texts() == [row["op"] for row in ops]
    expect(markers).to_have_count(sum(bool(row["flops"] and row["bytes"]) for row in ops))
    markers.last.click()
    op = sync_page.locator(".ops tr.chosen td:first-child a")
    assert markers.last.text_content().startswith(op.inner_text())
    op.click()
    expect(sync_page.locator("#span h3")).to_be_in_viewport()
    expect(fact(sync_page, "Op")).to_have_text(op.inner_text())
    assert fact(sync_page, "Module").inner_text().split()[-1] in inside


def test_markup_in_a_trace_stays_text(browser, sync_run, tmp_path):
    markup = "</script><!--<b>x"
    run = edited(
        sync_run,
        tmp_path,
        f"UPDATE labels SET text = '{markup}' WHERE kind = 'frame'",
        f"UPDATE modules SET class_name = '{markup}'",
    )
    with opened(browser, report_of(run, tmp_path)) as page:
        page.locator("[data-evidence]").first.click()
        expect(fact(page, "Source")).to_contain_text(markup)
        expect(page.locator(".tree")).to_contain_text(markup)


def test_a_table_sorts_and_searches_and_a_name_leads_to_its_region(page):
    table = page.locator(".regions table").first
    table.get_by_role("button", name="Ratio", exact=True).click()
    expected = sorted(view(SAMPLE), key=lambda row: -row["ratio"])
    assert table.locator("td:nth-child(2)").all_inner_texts() == [row["name"] for row in expected]
    assert table.locator("td:nth-child(3)").all_inner_texts() == [row["region"] for row in expected]
    largest = view(SAMPLE)[0]
    page.locator(".regions .search:visible").fill(largest["region"].upper())
    table.locator("a:visible").click()
    expect(page.locator(":target > summary")).to_contain_text(f"{largest['name']} ({largest['region']})")
    page.locator(":target").get_by_text("Segment graph").click()
    expect(page.locator("details:target .drawing").first).to_be_in_viewport()


def test_figures_switch_and_a_segment_shows_its_code(page):
    page.locator("#compare select").select_option(index=2)
    assert [mode.is_visible() for mode in page.locator("#compare .ratios").all()] == [False, False, True]
    expect(page.locator(".ratio-note:visible")).to_contain_text("Wall time")
    sides = page.locator("#segments .item").first
    sides.locator(".graph").first.locator("[data-row]", has_text="GB/s").last.click()
    assert "__global__" in sides.locator(".segment-code:visible").inner_text()
    assert sides.locator("g.chosen").count() >= 2


def test_it_fits_a_phone(page, sync_page):
    for own in (page, sync_page):
        own.set_viewport_size({"width": 390, "height": 800})
        assert own.evaluate("document.documentElement.scrollWidth") <= 390


def test_of_many_regions_it_shows_the_largest_gaps_and_counts_the_rest(browser, tmp_path):
    run = run_of_regions(tmp_path / "regions.fusescope", 200)
    ids = [row["region"] for row in view(run)]
    with opened(browser, report_of(run, tmp_path)) as page:
        shown, whole = left_out(page, "compare", "show RUN regions")
        assert (page.locator(".regions td:nth-child(3):visible").all_inner_texts(), whole) == (
            ids[:shown],
            len(ids),
        )
        shown, _ = left_out(page, "compare", "smallest gaps. The app")
        articles = page.locator("#compare .item").evaluate_all("(all) => all.map((article) => article.id)")
        assert articles == [f"region-{region}" for region in ids[:shown]] != []
        assert left_out(page, "segments", "graphs")[0] == page.locator("#segments .item").count() > 0


def test_of_many_kernels_it_shows_the_longest_and_counts_the_rest(browser, tmp_path):
    trace = trace_of_kernels(tmp_path / "trace.json", 10_000)
    with opened(browser, report_of(trace, tmp_path)) as page:
        rows = page.locator(".kernels tbody tr")
        assert left_out(page, "kernels", "kernels") == (rows.count(), 10_000)
        assert "k9999_" in rows.first.inner_html()
        assert left_out(page, "ops", "ops") == (page.locator(".ops tbody tr").count(), 10_000)
        assert left_out(page, "step", "events")[1] >= 40_000
        page.locator(".ops a").last.click()
        expect(fact(page, "Op")).to_have_text("aten::mm")


def test_an_input_that_a_hundred_segments_read_is_drawn_beside_each(browser, tmp_path):
    with opened(browser, report_of(CASES / "hundred_segments.txt", tmp_path)) as page:
        expect(page.locator("#segments g[data-row]")).to_have_count(100)
        expect(page.locator("#segments svg").get_by_text(re.compile(r"^T0\b"))).to_have_count(100)
