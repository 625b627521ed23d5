"""A report's opening and plots, and its page in headless Chromium at a phone's width."""

import shutil
from dataclasses import replace
from datetime import date

import numpy as np
import pytest
from evaluation.test_evaluation import ODD_NAME, worked_example
from hypothesis import given
from hypothesis import strategies as st
from selenium import webdriver

from liveness.evaluation.findings import findings
from liveness.evaluation.plots import WIDTH, det_curves, histograms
from liveness.evaluation.report import Section, write_report
from liveness.evaluation.scores import NO_FACE, Outcomes
from liveness.evaluation.summary import summarise
from liveness.evaluation.tables import attempt_tables, frame_tables

PHONE = 320
CUT_OFF = """
return [...document.body.querySelectorAll("*")].filter(each =>
  each.getBoundingClientRect().right > arguments[0]
  || (!each.closest("svg") && each.clientWidth && each.scrollWidth > each.clientWidth + 1)
).map(each => each.outerHTML.slice(0, 80));
"""


def opening(scores):
    return findings(scores, summarise(scores))


def test_the_opening_answers_in_attempts():
    text = str(opening(worked_example()))
    assert text.startswith("The door would open for 1 of 2 live attempts and for 1 of 2 attack")
    for phrase in (
        "4 takes from 2 cameras (2 live, 1 print, 1 screen)",
        "1 take under 1 s",
        "back/live/c",
        "in 1 of 1 refusals, is `too_dark`",
        "screen 1 of 1, print 0 of 1. The door opens in back/screen/d.",
        "Next: Do not rely on this model alone",
    ):
        assert phrase in text


def test_the_next_step_follows_what_was_found():
    example = worked_example()

    def with_attempts(takes, accepted):
        return opening(replace(example, attempts=Outcomes(np.array(takes), np.array(accepted))))

    assert with_attempts([0, 1], [True, False]).tone == "good"
    assert "those who are kept out" in str(with_attempts([0, 1], [False, False]))
    no_attacks = with_attempts([0], [True])
    assert no_attacks.tone == "plain" and "Unknown: there is no attack attempt" in str(no_attacks)
    swapped = replace(example, score=np.where(example.live, -1.0, 1.0))
    assert "as if swapped" in str(opening(swapped))
    frames_only = str(opening(replace(example, attempts=None)))
    assert frames_only.startswith("The model accepts 5 of 6 live frames and 2 of 6 attack frames.")
    assert "Left out" not in frames_only


def test_the_det_dot_is_at_the_error_rates():
    scores = replace(worked_example(), threshold=1.0)  # accepts 1 of 6 attacks, rejects 2 of 6
    plot = det_curves({"run": scores})
    across, down = ({label: at for at, label in axis.ticks} for axis in (plot.x, plot.y))
    x, y = plot.series[0].dot
    assert across["5%"] < x < across["20%"] and down["50%"] < y < down["20%"]


@given(st.lists(st.just(NO_FACE) | st.floats(-50, 50, width=16), min_size=12, max_size=12))
def test_plots_stay_inside_their_axes(values):
    scores = replace(worked_example(), score=np.array(values))
    plots = det_curves({"run": scores}), histograms(scores)
    assert all(plots) == (set(values) != {NO_FACE})
    for plot in filter(None, plots):
        points = np.array([point for series in plot.series for point in series.points])
        assert np.all((points >= 0) & (points <= (WIDTH, plot.height)))
        assert 2 <= len(plot.x.ticks) <= 7 and 2 <= len(plot.y.ticks) <= 7


def test_a_phone_shows_the_whole_page_and_names_stay_text(tmp_path):
    if not (driver_path := shutil.which("chromedriver")):
        pytest.skip("needs chromium and chromedriver")
    scores = worked_example("a_long_name_" * 8, ODD_NAME)
    summary, page, before = summarise(scores), tmp_path / "r.html", date.today()
    parts = [*attempt_tables(summary), *frame_tables(summary), histograms(scores), None]
    write_report(page, ODD_NAME, opening(scores), [Section("All", parts)])
    options = webdriver.ChromeOptions()
    for flag in ("--headless=new", "--no-sandbox", "--disable-dev-shm-usage", "--disable-gpu"):
        options.add_argument(flag)
    options.add_experimental_option(
        "mobileEmulation", {"deviceMetrics": {"width": PHONE, "height": 640}}
    )
    with webdriver.Chrome(options, webdriver.ChromeService(driver_path)) as browser:
        browser.get(page.as_uri())
        assert browser.execute_script(CUT_OFF, PHONE) == []
        title, when, conclusion = browser.find_element("tag name", "header").text.splitlines()[:3]
        assert (title, conclusion) == (ODD_NAME, opening(scores).conclusion)
        assert before <= date.fromisoformat(when[:10]) <= date.today()
        assert len(browser.find_elements("css selector", "svg polyline")) == 3
        assert not browser.find_elements("css selector", "script, [src], [href]")
