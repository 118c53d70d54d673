"""The report and the HTML scene, in a real browser that has no network."""

import io
import shutil
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

import tissue

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs the program chromium")


@pytest.fixture(scope="module")
def browser():
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=["--enable-unsafe-swiftshader"])


@pytest.fixture
def page(browser):
    """Anything that the page asks for, and any error in it, fails the test."""
    context, faults = browser.new_context(offline=True, viewport={"width": 900, "height": 520}), []
    page = context.new_page()
    page.on(
        "request",
        lambda it: it.is_navigation_request() or it.url.startswith("data:") or faults.append(it.url),
    )
    page.on("console", lambda it: it.type == "error" and faults.append(it.text))
    page.on("pageerror", faults.append)
    yield page
    context.close()
    assert faults == []


def test_the_report_shows_its_figures_and_users_text_stays_text(grown, page):
    page.goto((grown.folder / "report.html").as_uri())
    assert page.title() == page.inner_text("h1") == "<script>"
    assert page.inner_text("header p") == grown.scenario["description"]
    assert page.locator("script").count() == 1
    assert {"Populations", "Phenotypes", "Slices", "Radial profiles"} < set(
        page.locator("h2").all_inner_texts()
    )
    widths = page.evaluate("[...document.images].map((image) => image.naturalWidth)")
    assert len(widths) > 15
    assert min(widths) > 300
    assert f"{grown.metrics['cancer']:,}" in page.locator(".tiles b").all_inner_texts()
    with page.expect_download() as saving:
        page.click('a[download="profile_oxygen.svg"]')
    assert "mean (mmHg)" in ElementTree.parse(saving.value.path()).getroot().itertext()


def test_the_scene_turns_and_its_legend_hides_layers(grown, page, colored, tmp_path):
    def picture():
        page.evaluate("new Promise(requestAnimationFrame)")
        return Image.open(io.BytesIO(page.locator("canvas").screenshot()))

    page.goto(tissue.view(grown, save=tmp_path / "scene.html").as_uri())
    assert page.title() == "<script>: Day 5"
    assert f"{grown.metrics['cancer']:,}" in page.inner_text("aside button:has-text('Cancer')")
    first = picture()
    assert min(colored(first).values()) > 1000
    page.mouse.move(200, 250)
    page.mouse.down()
    page.mouse.move(400, 260)
    page.mouse.up()
    assert np.mean(np.asarray(picture()) != np.asarray(first)) > 0.2
    page.click("aside button:has-text('Healthy')")
    counts = colored(picture())
    assert counts["healthy"] < 50 < 1000 < counts["cancer"]
