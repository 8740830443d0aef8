"""The quick book in headless Chromium, with every request beyond its own files refused."""

import re
import shutil

import pytest
from playwright.sync_api import sync_playwright

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
FAULTS = r"Traceback \(most|\w+Warning:|/home/|/tmp/|site-packages"


@pytest.fixture(scope="module")
def html(repository):
    if not (repository / "_build/quick/html").is_dir():
        pytest.skip("the quick book is not built; run `hepnb build --size quick`")
    return repository / "_build/quick/html"


@pytest.fixture(scope="module")
def page(html):
    found = next(filter(None, map(shutil.which, ["chromium", "google-chrome"])), None)
    if not found:
        pytest.skip("neither chromium nor google-chrome is on the path")
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=found, args=QUIET)
        yield browser.new_page(offline=True, viewport={"width": 390, "height": 800})
        browser.close()


def test_every_page_reads_on_a_phone(html, page):
    paths, equations = sorted(html.glob("[bnp]*/**/*.html")), 0
    for path in paths:
        page.goto(path.as_uri())
        equations += page.locator("article .math").count()
        page.wait_for_function(
            "[...document.querySelectorAll('article .math')]"
            ".every(math => math.querySelector('mjx-container'))"
        )
        assert page.locator("mjx-merror").count() == 0, path
        images = "[...document.querySelectorAll('article img')]"
        assert page.evaluate(f"{images}.every(image => image.naturalWidth && image.alt)"), path
        assert page.evaluate("document.documentElement.scrollWidth") <= 390, path
        assert not re.findall(FAULTS, page.inner_text("article")), path
    assert len(paths) > 30
    assert equations > 50


def test_search_finds_a_term(html, page):
    page.goto(f"{(html / 'search.html').as_uri()}?q=Armenteros")
    assert page.wait_for_selector("ul.search a[href*='detectors/cbm']").is_visible()
