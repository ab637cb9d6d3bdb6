"""The pages in Chromium, at a phone's width and a desktop's, in both themes."""

import re
import shlex
import shutil
from itertools import product
from urllib.parse import urldefrag, urlparse
from urllib.request import url2pathname

import pytest

from dredist.report import render
from tests.monitor import helpers
from tests.report import made

playwright = pytest.importorskip("playwright.sync_api")
Axe = pytest.importorskip("axe_playwright_python.sync_playwright").Axe
pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")

OFFLINE = (
    "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update "
    "--disable-sync"
)
PAGES = ("log.html", "hostile.html", "watch-report/report.html", "monitors/index.html")
PHONE, DESKTOP = {"width": 360, "height": 640}, {"width": 1280, "height": 800}
FOLDER = "/data/it's $HOME; here"
# One table of figures stands for them all, as axe is slow on many cells.
UNFOLD = """[...document.querySelectorAll("details:not(.figures)"), document.querySelector(".figures") ?? {}]
    .forEach(part => part.open = true)"""
SMALLEST_TEXT = """() => {
    const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), sizes = [];
    while (walker.nextNode()) if (walker.currentNode.data.trim()) {
        const parent = walker.currentNode.parentElement;
        sizes.push(parent.closest("svg") ? 0 : parseFloat(getComputedStyle(parent).fontSize));
    }
    return Math.min(...sizes);
}"""
MARKS_IN_BAND = """() => [...document.querySelectorAll(".plot:has(.band) .mark")].map(mark => {
    const band = mark.parentElement.querySelector(".band"), box = mark.getBoundingClientRect();
    const centre = new DOMPoint(box.x + box.width / 2, box.y + box.height / 2);
    return band.isPointInFill(centre.matrixTransform(band.getScreenCTM().inverse()));
})"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    for name, result in (("log", made.log_result()), ("hostile", made.hostile_result())):
        (folder / f"{name}.html").write_text(render.page(result, FOLDER), "utf-8")
    helpers.write_days(folder, [*range(10), 11, 13])
    for number in (10, 14, 15):
        frame = helpers.rows(number).to_pandas()
        frame.loc[frame.kind == "b", "y"] *= 60
        path = folder / "lake" / f"date={helpers.day(number)}" / "part-0.parquet"
        helpers.write(path, helpers.pa.Table.from_pandas(frame))
    helpers.command("run", helpers.configure(folder), folder / "gone.toml")
    return folder


@pytest.fixture(scope="module")
def browser():
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE.split())


@pytest.fixture
def visit(browser, site):
    """Opens a page on a phone. It must load nothing else, and raise no error."""
    pages = []

    def visit(name, **options):
        pages.append(page := browser.new_page(viewport=PHONE, **options))
        requests, errors = [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: errors.append(message.text))
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(f"{site.as_uri()}/{name}")
        assert len([url for url in requests if not url.startswith("data:")]) == 1 and not errors
        return page

    yield visit
    for page in pages:
        page.close()


@pytest.mark.parametrize("name", PAGES)
def test_a_page_can_be_read_on_any_screen(visit, name):
    page = visit(name)
    page.evaluate(UNFOLD)
    for viewport, theme in product((PHONE, DESKTOP), ("light", "dark")):
        page.set_viewport_size(viewport)
        page.emulate_media(color_scheme=theme)
        assert page.evaluate("document.documentElement.scrollWidth") <= viewport["width"]
        assert page.evaluate(SMALLEST_TEXT) >= 11
        is_dark = int(page.evaluate("getComputedStyle(document.body).backgroundColor")[4:].split(",")[0]) < 64
        assert is_dark == (theme == "dark")
        if (viewport is PHONE) != is_dark:
            continue  # axe is slow, so it sees each width and each theme once.
        faults = Axe().run(page, options={"resultTypes": ["violations"]}).response["violations"]
        assert [
            (each["id"], each["nodes"][0]["html"], each["nodes"][0]["failureSummary"]) for each in faults
        ] == []
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 1)
    links = page.eval_on_selector_all("a", "links => links.map(link => link.href)")
    assert links
    for url, anchor in map(urldefrag, links):
        with open(url2pathname(urlparse(url).path), encoding="utf-8") as target:
            assert target.read().count(f' id="{anchor}"') == bool(anchor)


@pytest.mark.parametrize("name", PAGES[::2])
def test_a_phones_first_screen_has_the_verdict_and_the_gravest_finding_without_scripts(visit, name):
    page = visit(name, java_script_enabled=False)
    assert "Alert" in page.locator("header").inner_text()
    card = page.locator(".card").first
    assert ("'401' grew" if name == "log.html" else "kind = 'b'") in card.locator("h3").inner_text()
    box = card.locator(".plot").first.bounding_box()
    assert box["y"] + box["height"] < PHONE["height"]


@pytest.mark.parametrize("name", PAGES[::2])
def test_an_alerting_point_lies_outside_its_band(visit, name):
    page = visit(name)
    page.evaluate(UNFOLD)
    inside = page.evaluate(MARKS_IN_BAND)
    assert len(inside) >= 2 and not any(inside)


def test_a_span_stands_at_its_time_and_leads_to_its_finding(visit):
    page = visit("log.html")
    axis, lanes = page.locator("#timeline .plot").bounding_box(), page.locator(".lanes a")
    hour = 24 * (lanes.first.locator(".bar").bounding_box()["x"] - axis["x"]) / axis["width"]
    assert hour == pytest.approx(10, abs=0.1)
    hint = page.locator(".card", has_text="'507'").locator(".steps")
    assert not hint.is_visible()
    lanes.last.press("Enter")
    playwright.expect(hint).to_be_visible()


def test_lines_are_whole_with_what_varies_marked(visit):
    lines = visit("log.html").locator(".lines samp")
    assert lines.all_inner_texts() == made.LINES
    assert lines.first.evaluate("line => line.scrollWidth <= line.clientWidth")
    assert lines.first.locator("mark").all_inner_texts() == ["2026-03-11T10:00:00Z", "ann"]


def test_a_copied_command_gives_the_shell_the_folder(visit):
    page = visit("log.html", permissions=["clipboard-read"])
    page.get_by_role("button", name="Copy").first.press("Enter")
    words = shlex.split(page.evaluate("navigator.clipboard.readText()"))
    assert words[:4] == ["dredist", "show", FOLDER, page.locator(".card").first.get_attribute("id")]


def test_the_monitor_links_both_ways_and_its_commands_run(visit, site):
    page = visit("monitors/index.html")
    page.get_by_role("link", name="kind = 'b'").click()
    incident = page.locator(":target")
    assert "Open" in incident.inner_text()
    steps = incident.locator(".steps code").all_inner_texts()
    incident.get_by_role("link", name=helpers.day(14)).click()
    page.locator("details:target").get_by_role("link").click()
    assert page.locator("article:target").count() == 1
    words = next(shlex.split(step) for step in steps if " explain " in step)
    assert words[:2] == ["dredist", "monitor"] and helpers.command(*words[2:]) == 0


def test_the_monitors_terminal_tells_the_open_incident_and_how_to_acknowledge_it(site, capsys):
    helpers.command("report", site / "watch.toml")
    text = " ".join(capsys.readouterr().out.split())
    incident = re.search(rf"Open, {helpers.day(14)} to {helpers.day(15)}.*?kind = 'b'.*?\[(\w+)\]", text)
    assert f"dredist monitor ack {site / 'watch.toml'} {incident[1]}" in text


def test_print_is_light_and_unfolded(visit):
    page = visit("hostile.html", color_scheme="dark", java_script_enabled=False)
    page.set_viewport_size({"width": 700, "height": 1000})
    page.emulate_media(media="print")
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(255, 255, 255)"
    assert page.locator("#notes p").evaluate("note => note.checkVisibility()")
    assert page.locator(".rows").evaluate("rows => rows.scrollWidth <= rows.clientWidth")


def test_a_notebooks_card_follows_the_theme_and_restyles_nothing(browser):
    host = (
        '<body style="color: #eee; background: #111"><div id="own"><h1>a</h1><p class="card badge quiet">b</p>'
        "<table><tr><td><code>c</code></table><details><summary>d</summary></details></div>"
    )
    styles = """[...document.querySelectorAll("body, #own *")].map(part => {
        const style = getComputedStyle(part);
        return [...style].filter(name => !/height|size|origin/.test(name)).map(name => style.getPropertyValue(name));
    })"""
    page = browser.new_page()
    page.set_content(host)
    before = page.evaluate(styles)
    page.set_content(host + made.log_result()._repr_html_())
    assert page.evaluate(styles) == before
    assert (
        page.locator(".dredist h3").first.evaluate("h => getComputedStyle(h).color") == "rgb(238, 238, 238)"
    )
    contrast = Axe().run(page, options={"runOnly": ["color-contrast"]}).response
    assert contrast["passes"] and not contrast["violations"]
    page.close()
