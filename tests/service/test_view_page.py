"""The live view in headless Chromium. Screenshots are left in pytest's temporary folders."""

import re
import shutil
import threading
from contextlib import contextmanager
from functools import partial
from urllib.parse import urlsplit

import psutil
import pytest
from selenium import webdriver
from selenium.webdriver.support.wait import WebDriverWait

from liveness.config.web import ViewConfig
from liveness.detection.regions import REGIONS
from liveness.overlay import COLOURS
from liveness.service.web.view import View
from liveness.verdict.reasons import REASONS

from support.daemon import Daemon, camera_table
from support.view import BOX, HOSTILE, POSE, show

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
    with View(ViewConfig(port=0), ["front", HOSTILE, SCRIPT_NAME]) as running:
        yield running
        browser.get("about:blank")


@contextmanager
def playing(view, *verdict, **details):
    stop = threading.Event()

    def play():
        while not stop.wait(1 / 30):
            show(view, *verdict, **details)

    thread = threading.Thread(target=play)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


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


@pytest.mark.parametrize(("width", "height"), [(1280, 720), (360, 740)], ids=["desktop", "phone"])
def test_the_page_explains_a_verdict_and_fits(browser, view, tmp_path, width, height):
    with playing(view, "spoof", "low_score", -1.5):
        visit(browser, view.url, width, height)
        await_state(browser, "Spoof")
        until(browser, lambda: drawn_at(browser, BOX[0], BOX[1] + 90, "spoof"))
        until(browser, lambda: text(browser, "fps").endswith(" fps"))
        assert text(browser, "explanation") == REASONS["low_score"]
        assert text(browser, "origin") == "Simulated camera"
        assert text(browser, "latency").endswith(" ms")
        figures = [text(browser, name) for name in ("score", "threshold", "live-bound")]
        assert figures == ["-1.50", "-0.25", "0.50"]
        # The newest score lies at the chart's right, below both bounds.
        assert browser.execute_script(HAS_COLOUR, "chart", COLOURS["spoof"], [0.9, 0.7, 0.1, 0.2])
        assert browser.save_screenshot(tmp_path / "view.png")
    assert browser.execute_script("return document.documentElement.scrollWidth") <= width
    picture = browser.find_element("id", "picture").rect
    assert picture["width"] > width / 2
    assert picture["y"] + picture["height"] < height

    loaded = browser.execute_script(
        "return performance.getEntriesByType('resource').map(r => r.name)"
    )
    assert loaded
    assert all(url.startswith(view.url.partition("?")[0]) for url in loaded)
    assert [entry for entry in browser.get_log("browser") if entry["level"] == "SEVERE"] == []


def test_the_regions_can_be_switched_off(browser, view):
    corner = REGIONS["wide_face"].outline(POSE)[0]
    with playing(view):
        visit(browser, view.url, 360, 740)
        until(browser, lambda: drawn_at(browser, corner.real, corner.imag, "region"))
        browser.find_element("id", "regions").click()
        until(browser, lambda: not drawn_at(browser, corner.real, corner.imag, "region"))


@pytest.mark.parametrize(("index", "name"), [(1, HOSTILE), (2, SCRIPT_NAME)])
def test_a_hostile_camera_name_stays_text_and_selects_its_camera(browser, view, index, name):
    with playing(view), playing(view, "undecided", "too_dark", camera=name):
        visit(browser, view.url)
        await_state(browser, "Live")
        option = browser.find_elements("css selector", "#camera option")[index]
        assert option.get_property("textContent") == name
        option.click()
        await_state(browser, "Undecided")
    assert browser.find_elements("css selector", "b, img") == []


def test_live_does_not_outlast_its_verdict_the_camera_or_the_daemon(browser):
    with View(ViewConfig(port=0), ["front"]) as view:
        with playing(view):
            visit(browser, view.url)
            await_state(browser, "Live")
            until(browser, lambda: not text(browser, "no-picture"))
        await_state(browser, "Expired")
        show(view, "camera_down", "unplugged")
        await_state(browser, "Camera down")
        assert text(browser, "no-picture") == "No picture"
    await_state(browser, "No answer")
    with View(ViewConfig(port=urlsplit(view.url).port), ["front"]):
        await_state(browser, "Token refused")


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
        assert psutil.Process(daemon.process.pid).net_connections("inet") == []
