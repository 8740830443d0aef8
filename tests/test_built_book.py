"""Reads the book that `make test` has just built at size=quick."""

import json
import re

import nbformat
import pytest


@pytest.fixture(scope="module")
def built(repository):
    if not (repository / "_build/quick/html").is_dir():
        pytest.skip("the quick book is not built; run `hepnb build --size quick`")
    return repository / "_build/quick"


def test_pages_need_no_network_and_name_no_machine(built, repository):
    pages = list(built.glob("html/[bnp]*/**/*.html"))
    assert len(pages) > 5
    for page in pages:
        text = page.read_text()
        assert not re.findall(r"<(?:script|link|img)[^>]+(?:src|href)=.(?:https?:)?//", text), page
        assert str(repository) not in text, page
        for source in re.findall(r'<(?:script|img)[^>]+src="([^"?]+)', text):
            assert (page.parent / source).is_file(), (page, source)
    assert "mathjax/tex-chtml.js" in (built / "html/notebooks/deap_neck_alpha.html").read_text()


def test_no_notebook_warns(built):
    notebooks = list(built.glob("executed/*.ipynb"))
    assert notebooks
    for path in notebooks:
        outputs = [out for cell in nbformat.read(path, 4).cells for out in cell.get("outputs", [])]
        assert [out.text for out in outputs if out.get("name") == "stderr"] == [], path


def test_results_keep_the_contract(built):
    summaries = list(built.glob("results/*/results.json"))
    assert summaries
    for path in summaries:
        results = json.loads(path.read_text())
        assert 2 * results["rows"]["read"] == sum(results["rows"].values())
        assert all((path.parent / name).is_file() for name in results["files"])
        if results["notebook"] == "ani_structure":
            continue
        assert {results["paper"], results["best"]} <= set(results["methods"])
        estimates = [e for method in results["methods"].values() for e in method.values()]
        for estimate in [results["gain"], *estimates]:
            assert estimate["low"] <= estimate["value"], path
            assert estimate["high"] is None or estimate["value"] <= estimate["high"], path


def test_a_public_page_has_results_and_credit_but_no_lesson(built, public_file):
    public_file("magic04/magic04.data")
    page = (built / "html/public/magic_deap_neck_alpha.html").read_text()
    assert "Savicky" in page
    assert "19,020" in page
    assert "fAlpha" in page
    assert "successive halving" not in page
