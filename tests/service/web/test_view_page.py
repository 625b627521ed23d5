"""The live view in headless Chromium. Screenshots are left in pytest's temporary folders."""

import itertools
import re
import shutil
import time
from contextlib import ExitStack, contextmanager
from functools import partial

import psutil
import pytest
from selenium import webdriver
from selenium.webdriver.support.wait import WebDriverWait

from liveness.config.web import ViewConfig
from liveness.detection.regions import REGIONS
from liveness.overlay import COLOURS
from liveness.verdict.reasons import REASONS

from support.daemon import Daemon, camera_table
from support.view import BOX, HOSTILE, POSE, address, finished_visit, playing, servers, show

HINT = "Slowly turn your head to <b>your left</b>."
MIDDLE = [0.3, 0.2, 0.4, 0.5]
SCRIPT_NAME = '"></script><img src=x onerror=alert(1)> $a &amp;  é '

# Whether a canvas has a colour within a rectangle, given in shares of its width and height.
HAS_COLOUR = """
const [id, colour, [x, y, w, h]] = arguments, canvas = document.getElementById(id);
const {width, height} = canvas, rgb = [1, 3, 5].map(i => parseInt(colour.substr(i, 2), 16));
const {data} = canvas.getContext("2d").getImageData(x * width, y * height, w * width, h * height);
for (let i = 0; i < data.length; i += 4)
  if (data[i + 3] > 200 && rgb.every((v, k) => Math.abs(v - data[i + k]) < 60)) return true;
return false;
"""

# Notes when the explanation changes, and where the chart then is.
WATCH_WORDS = """
window.changes = [];
const top = () => document.getElementById("chart").getBoundingClientRect().top;
new MutationObserver(() => changes.push([performance.now(), top()]))
  .observe(document.getElementById("explanation"), {childList: true});
"""


@pytest.fixture(scope="module")
def browser():
    driver_path = shutil.which("chromedriver")
    if driver_path is None:
        pytest.skip("needs chromium and chromedriver")
    options = webdriver.ChromeOptions()
    for flag in ("--headless=new", "--no-sandbox", "--disable-dev-shm-usage", "--disable-gpu"):
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(driver_path)) as driver:
        yield driver


@pytest.fixture
def view(browser):
    with servers(["front", HOSTILE, SCRIPT_NAME], view=ViewConfig(port=0)) as running:
        yield running
        browser.get("about:blank")


@contextmanager
def slow_link(browser, seconds):
    def emulate(latency):
        link = {"offline": False, "downloadThroughput": -1, "uploadThroughput": -1}
        browser.execute_cdp_cmd("Network.emulateNetworkConditions", link | {"latency": latency})

    browser.execute_cdp_cmd("Network.enable", {})
    emulate(1000 * seconds)
    try:
        yield
    finally:
        emulate(0)


def visit(browser, url, width=1280, height=720):
    phone = width < 600
    metrics = {"width": width, "height": height, "deviceScaleFactor": 1 + phone, "mobile": phone}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
    browser.get_log("browser")  # empties it
    browser.get(url)


def until(browser, condition):
    WebDriverWait(browser, 30, 0.05).until(lambda _: condition())


def text(browser, element):
    return browser.find_element("id", element).text


def await_state(browser, state):
    until(browser, lambda: text(browser, "state") == state)


def drawn_at(browser, x, y, colour):
    window = [(x - 4) / 640, (y - 4) / 480, 8 / 640, 8 / 480]
    return browser.execute_script(HAS_COLOUR, "picture", COLOURS[colour], window)


def is_blank(browser, canvas):
    colours = ("live", "spoof", "undecided", "region")
    whole = [0, 0, 1, 0.85]  # without the chart's axis
    return not any(browser.execute_script(HAS_COLOUR, canvas, COLOURS[c], whole) for c in colours)


@pytest.mark.parametrize(("width", "height"), [(1280, 720), (360, 740)], ids=["desktop", "phone"])
def test_the_page_explains_a_verdict_and_fits(browser, view, tmp_path, width, height):
    view.add_visit(finished_visit())
    view.add_visit(finished_visit("attack", "low_score", start=1_800_000_060.0))
    with playing(view, "spoof", "low_score", -1.5, hint=HINT, challenge="left"):
        visit(browser, view.urls["view"], width, height)
        await_state(browser, "Spoof")
        until(browser, lambda: drawn_at(browser, BOX[0], BOX[1] + 90, "spoof"))
        until(browser, lambda: text(browser, "fps").endswith(" fps"))
        assert text(browser, "explanation") == REASONS["low_score"]
        assert text(browser, "origin") == "Simulated camera"
        assert text(browser, "latency").endswith(" ms")
        assert (text(browser, "hint"), text(browser, "challenge")) == (HINT, "Challenge: turn left")
        newest, oldest = (row.text for row in browser.find_elements("css selector", "#visits li"))
        assert "Attack" in newest and REASONS["low_score"] in newest
        assert "Live" in oldest and "4.2 s" in oldest
        cells = browser.find_elements("css selector", "#visits span:not(:last-child)")
        assert all(cell.rect["height"] < 30 for cell in cells)  # one line each
        hint = browser.find_element("id", "hint")
        assert hint.get_property("scrollHeight") == hint.get_property("clientHeight")
        figures = [text(browser, name) for name in ("score", "threshold", "live-bound")]
        assert figures == ["-1.50", "-0.25", "0.50"]
        # The newest score lies at the chart's right, below both bounds.
        assert browser.execute_script(HAS_COLOUR, "chart", COLOURS["spoof"], [0.9, 0.6, 0.1, 0.3])
        assert browser.save_screenshot(tmp_path / "view.png")
    assert browser.execute_script("return document.documentElement.scrollWidth") <= width
    picture = browser.find_element("id", "picture").rect
    assert picture["width"] > width / 2
    assert picture["y"] + picture["height"] < height

    loaded = browser.execute_script(
        "return performance.getEntriesByType('resource').map(r => r.name)"
    )
    assert loaded
    assert all(url.startswith(view.urls["view"].partition("?")[0]) for url in loaded)
    assert [entry for entry in browser.get_log("browser") if entry["level"] == "SEVERE"] == []


def test_the_regions_can_be_switched_off(browser, view):
    corner = REGIONS["wide_face"].outline(POSE)[0]
    with playing(view):
        visit(browser, view.urls["view"], 360, 740)
        until(browser, lambda: drawn_at(browser, corner.real, corner.imag, "region"))
        browser.find_element("id", "regions").click()
        until(browser, lambda: not drawn_at(browser, corner.real, corner.imag, "region"))


@pytest.mark.parametrize(("index", "name"), [(1, HOSTILE), (2, SCRIPT_NAME)])
def test_a_hostile_camera_name_stays_text_and_selects_its_camera(browser, view, index, name):
    with playing(view), playing(view, "undecided", "too_dark", camera=name):
        visit(browser, view.urls["view"])
        await_state(browser, "Live")
        option = browser.find_elements("css selector", "#camera option")[index]
        assert option.get_property("textContent") == name
        option.click()
        await_state(browser, "Undecided")
    assert browser.find_elements("css selector", "b, img") == []


def test_live_does_not_outlast_its_verdict_the_camera_or_the_daemon(browser):
    with servers(view=ViewConfig(port=0)) as view:
        with playing(view):
            visit(browser, view.urls["view"])
            await_state(browser, "Live")
            until(browser, lambda: not text(browser, "no-picture"))
        await_state(browser, "Expired")
        show(view, "camera_down", "unplugged")
        await_state(browser, "Camera down")
        assert text(browser, "no-picture") == "No picture"
    await_state(browser, "No answer")
    with servers(view=ViewConfig(port=address(view.urls["view"])[1])):
        await_state(browser, "Token refused")
        browser.find_element("id", "login").click()
        until(browser, lambda: "new token at each start" in browser.page_source)


def test_words_hold_still_and_move_nothing(browser, view):
    with playing(view, "undecided", "blurred"):
        visit(browser, view.urls["view"], 360, 740)
        await_state(browser, "Undecided")
    browser.execute_script(WATCH_WORDS)
    reasons = itertools.cycle(REASONS.keys() - {"ended", "stopped"})
    deadline = time.monotonic() + 60
    while len(changes := browser.execute_script("return changes")) < 4:
        assert time.monotonic() < deadline
        show(view, "undecided", next(reasons), hint=HINT * (len(changes) % 2))
    assert all(later[0] - earlier[0] > 900 for earlier, later in itertools.pairwise(changes))
    assert len({top for _, top in changes}) == 1


@pytest.mark.parametrize("seconds", [0.7, 2.5])
def test_on_a_slow_link_the_page_claims_nothing_of_the_present(browser, view, seconds):
    with playing(view), slow_link(browser, seconds):
        visit(browser, view.urls["view"])
        await_state(browser, "Delayed")
        until(browser, lambda: "The last one was “Live”" in text(browser, "explanation"))
        until(browser, lambda: drawn_at(browser, BOX[0], BOX[1] + 90, "live"))
        assert "nobody" not in text(browser, "verdict").lower()


def test_the_page_follows_a_renamed_camera(browser, view):
    with playing(view):
        visit(browser, view.urls["view"])
        await_state(browser, "Live")
    view.set_cameras(["porch"])
    with playing(view, "undecided", "too_dark", camera="porch"):
        until(browser, lambda: text(browser, "reason") == "too_dark")
        assert text(browser, "camera") == "porch"
        assert text(browser, "notice") == "The daemon no longer has a camera “front”."


@pytest.mark.parametrize("lost", ["camera", "daemon"])
def test_an_outage_leaves_no_box_chart_or_hint(browser, lost):
    with ExitStack() as daemon:
        view = daemon.enter_context(servers(view=ViewConfig(port=0)))
        with playing(view, hint=HINT):
            visit(browser, view.urls["view"])
            until(browser, lambda: not (is_blank(browser, "chart") or is_blank(browser, "picture")))
        if lost == "camera":
            daemon.enter_context(playing(view, "camera_down", "unplugged"))
        else:
            daemon.close()
        await_state(browser, "Camera down" if lost == "camera" else "No answer")
        assert is_blank(browser, "chart") and is_blank(browser, "picture")
        assert (text(browser, "score"), text(browser, "hint")) == ("–", "")  # noqa: RUF001


def test_a_wrong_lasting_token_can_be_put_right(browser, tmp_path):
    token, file = "a-long-enough-token_123", tmp_path / "token"
    file.write_text(token)
    with servers(view=ViewConfig(port=0, token_file=str(file))) as view, playing(view):
        visit(browser, view.urls["view"] + "wrong", 360, 740)
        form = browser.find_element("tag name", "form").text
        assert "That token is wrong" in form and "token_file" in form
        assert browser.save_screenshot(tmp_path / "login.png")
        browser.find_element("name", "token").send_keys(f"{token} \n")
        await_state(browser, "Live")


def test_the_end_of_a_scene_is_no_crash(browser, scene_model):
    camera = camera_table("simulated:person=8", model=scene_model)
    with Daemon(f"{camera}[view]\nport = 0\n") as daemon:
        daemon.wait_for_log("live view at")
        visit(browser, re.search(r"http://\S+", daemon.log)[0])
        assert daemon.process.wait(60) == 0
    await_state(browser, "Finished")
    until(browser, lambda: "ERR_CONNECTION_REFUSED" in str(browser.get_log("browser")))
    assert text(browser, "explanation") == "The simulated scene has played to its end."


def test_the_real_daemon_shows_its_camera_under_a_hostile_name(browser, scene_model):
    camera = camera_table("simulated:person=60", HOSTILE, model=scene_model, loop=True)
    with Daemon(f"{camera}[view]\nport = 0\n") as daemon:
        daemon.wait_for_log("live view at")
        visit(browser, re.search(r"http://\S+", daemon.log)[0])
        await_state(browser, "Live")
        for colour in "live", "region":
            drawn = partial(browser.execute_script, HAS_COLOUR, "picture", COLOURS[colour], MIDDLE)
            until(browser, drawn)
        assert text(browser, "camera") == HOSTILE


def test_without_its_section_the_daemon_opens_no_port(scene_model):
    with Daemon(camera_table("simulated:person=60", model=scene_model)) as daemon:
        supervisor = psutil.Process(daemon.process.pid)
        assert supervisor.net_connections("inet") == []
        assert not any("aiohttp" in area.path for area in supervisor.memory_maps())
