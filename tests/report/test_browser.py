"""The page in Chromium, with the network off."""

import os
import shutil
from pathlib import Path

import pandas as pd
import pytest
from playwright.sync_api import expect, sync_playwright

from echotrack import report
from echotrack.simulation import standard_scene
from tests.report.runs import HOSTILE, two_boats

QUIET = [f"--disable-{part}" for part in ("gpu", "quic", "background-networking", "component-update", "sync")]
DRAWN = "name => document.querySelector('.views figure:last-child .view').data.findLast(trace => trace.name === name)"

expect.set_options(timeout=30_000)  # ms: a busy machine draws slowly


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        program = shutil.which("chromium") or shutil.which("chromium-browser") or playwright.chromium.executable_path
        if not Path(program).exists():
            missing = "the report is not tried in a browser: install chromium, or run `playwright install chromium`"
            (pytest.fail if os.environ.get("CI") else pytest.skip)(missing)
        yield playwright.chromium.launch(executable_path=program, args=[*QUIET, "--no-first-run"])


@pytest.fixture
def show(browser, tmp_path):
    """Opens a report, and fails the test if the page complains or asks for anything."""
    context, problems = browser.new_context(offline=True), []
    page, path = context.new_page(), tmp_path / "report.html"
    page.on("console", lambda message: message.type in ("error", "warning") and problems.append(message.text))
    page.on("pageerror", lambda error: problems.append(error))
    page.on("request", lambda request: request.url.startswith(("file:", "data:")) or problems.append(request.url))

    def open_report(**keywords):
        path.write_text(report.page(**keywords), encoding="utf-8")
        page.goto(path.as_uri())
        return page

    yield open_report
    context.close()
    assert not problems


def test_scrub_play_and_select(show):
    page = show(**two_boats())
    picture = page.locator(".view image").first
    page.locator("#scrub").fill("7")
    expect(page.locator("#clock")).to_have_text("7.0 s")
    assert page.evaluate(DRAWN, "This scan")["y"] == [17, 27]
    later = picture.get_attribute("href")

    page.locator("#scrub").fill("2")
    assert page.evaluate(DRAWN, "This scan")["y"] == [12]
    expect(picture).not_to_have_attribute("href", later)

    page.get_by_label("Play").click()
    expect(page.locator("#clock")).not_to_have_text("2.0 s")
    page.locator("#scrub").fill("0")
    expect(page.get_by_label("Play")).to_have_attribute("aria-pressed", "false")

    row = page.locator("#tracks tr[data-track='2']")
    row.click()
    expect(row).to_have_attribute("aria-selected", "true")
    expect(page.locator("#clock")).to_have_text("7.0 s")  # It was not there at 0 s.
    assert page.evaluate(DRAWN, "Selected")["y"] == [26, 27, 28, 29]
    page.locator("#selected").click()
    assert page.evaluate(DRAWN, "Selected") is None

    page.get_by_role("button", name="Starts").click()
    expect(page.locator("#tracks tbody tr").first).to_have_attribute("data-track", "2")


def test_html_in_names_stays_text_and_a_phone_needs_no_sideways_scrolling(show):
    page = show(**two_boats(HOSTILE))
    expect(page.locator("h1")).to_have_text(HOSTILE)
    expect(page.locator(".view .xtitle").first).to_have_text(f"Range ({HOSTILE})")
    expect(page.locator("#cut .xtitle")).to_contain_text(HOSTILE)
    assert page.title() == f"{HOSTILE} · echotrack"
    assert page.locator("img, main b, .xtitle tspan").count() == 0
    page.set_viewport_size({"width": 380, "height": 800})
    page.reload()
    assert page.evaluate("document.documentElement.scrollWidth") == 380


@pytest.mark.parametrize("detections", [pd.DataFrame(), standard_scene()[0]], ids=["empty", "table"])
def test_a_page_without_frames_or_tracks_opens(show, detections):
    page = show(title="plain", detections=detections)
    expect(page.locator(".view .xtitle")).to_have_text("x (m)")
    assert page.locator("#play").is_visible() == (len(detections) > 0)
