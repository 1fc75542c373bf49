import os
import shutil

import numpy as np
import pandas as pd
import pytest

import neurokoop as nk

HOSTILE = "<script>document.title='run'</script>"


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    chromium = os.environ.get("CHROMIUM") or shutil.which("chromium")
    if not chromium:
        pytest.skip("Chromium is not installed")
    from playwright.sync_api import sync_playwright

    folder = tmp_path_factory.mktemp("cohort")
    for number in range(9):
        values = nk.systems.simulate("hopf-network", steps=120, seed=number, regions=4).values
        frame = pd.DataFrame(values, columns=["$\\bad{$", HOSTILE, "_c", "脳"])
        frame.iloc[: 120 * bool(number)].to_csv(folder / f"{number}.csv", index=False)
    people = pd.DataFrame({"id": range(9), "<b>": [HOSTILE, "_$\\x$"] * 4 + [HOSTILE]})
    people.to_csv(folder / "people.txt", index=False)
    study = nk.Study(
        files=sorted(folder.glob("*.csv")),
        participants=folder / "people.txt",
        group="<b>",
        reading={"dt": 2},
    )
    nk.run_study(study, folder / "out")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        page = browser.new_page()
        page.folder, page.requests, page.complaints = folder, [], []
        page.on("request", lambda request: page.requests.append(request.url))
        page.on("console", lambda message: page.complaints.append(message.text))
        page.goto((folder / "out" / "report.html").as_uri())
        yield page
        browser.close()


def test_the_page_is_whole_and_offline(page):
    assert [url for url in page.requests if not url.startswith("data:")] == [page.url]
    assert not page.complaints
    widths = page.eval_on_selector_all("img", "images => images.map(image => image.naturalWidth)")
    assert len(widths) == 7
    assert np.min(widths) > 300
    assert page.locator("h2").first.inner_text() == "Findings"
    for link in page.locator("nav a").all():
        assert page.locator(link.get_attribute("href")).count() == 1


def test_exclusions_are_shown_without_the_datas_location(page):
    text = page.inner_text("body")
    assert "1 of 9 recordings could not be used" in text
    assert "0.csv" in text
    assert str(page.folder) not in page.content()


def test_users_text_stays_text(page):
    assert page.title() == "Dynamics by <b> · neurokoop"
    assert page.locator("script, b").count() == 0
    assert HOSTILE in page.inner_text("body")


@pytest.mark.parametrize("width", [380, 1200])
def test_nothing_spills_off_the_page(page, width):
    page.set_viewport_size({"width": width, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= width
