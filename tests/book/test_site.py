"""The built site in Chromium: the short demo book, or the build that GPC_NB_SITE names."""

import os
import re
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from bs4 import BeautifulSoup

FIND_DEFECTS_SCRIPT = """async () => {
  await window.MathJax?.startup?.promise;
  const article = document.querySelector('article');
  const selectAll = (selector) => [...article.querySelectorAll(selector)];
  const prose = article.cloneNode(true);
  prose.querySelectorAll('pre, code, mjx-container').forEach((node) => node.remove());
  return {
    images: selectAll('img').filter((img) => !img.naturalWidth || !img.alt)
      .map((img) => img.src.slice(0, 80)),
    maths: selectAll('.math:not(:has(mjx-math)), .math:has(mjx-merror)').map((node) => node.innerText),
    markup: prose.textContent.match(/\\$|\\*\\*|\\{cite|\\bnan\\b/g) ?? [],
    overflow: document.documentElement.scrollWidth > innerWidth ? [document.documentElement.scrollWidth] : [],
  };
}"""


@pytest.fixture(scope="module")
def site(request):
    return Path(os.environ.get("GPC_NB_SITE") or request.getfixturevalue("demo_book")).resolve() / "html"


@pytest.fixture
def browser_session(site, browser):
    """Yield a page with a mobile viewport, the base URL, and a list of errors and external requests."""
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=site)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        base_url = f"http://127.0.0.1:{server.server_port}/"
        errors = []
        with browser.new_context(viewport={"width": 390, "height": 800}) as context:
            page = context.new_page()
            page.route(
                lambda url: not url.startswith(base_url),
                lambda route: errors.append(route.request.url) or route.abort(),
            )
            page.on("console", lambda message: message.type == "error" and errors.append(message.text))
            page.on("pageerror", lambda error: errors.append(error.message))
            yield page, base_url, errors
        server.shutdown()


def test_pages_render_without_errors_or_external_requests(site, browser_session):
    page, base_url, errors = browser_session
    pages = [path.name for path in site.glob("*.html") if path.stem not in ("search", "genindex")]
    assert len(pages) >= 21
    for name in pages:
        page.goto(base_url + name)
        defects = page.evaluate(FIND_DEFECTS_SCRIPT) | {"console": errors}
        assert not any(defects.values()), f"{name}: {defects}"


def test_search_finds_chapter(browser_session):
    page, base_url, errors = browser_session
    page.goto(base_url + "search.html?q=subtractive")
    page.locator("#search-results a[href*='06_ann_anfis']").first.wait_for()
    assert not errors


def test_menu_opens_in_mobile_viewport(browser_session):
    page, base_url, _ = browser_session
    page.goto(base_url + "index.html")
    page.locator(".primary-toggle:visible").click()
    page.get_by_role("link", name="Table 6: paired tests").first.click(timeout=3000)
    assert page.url.endswith("04_table6_paired_tests.html")


def test_comparison_tables_fit_mobile_viewport(browser_session):
    page, base_url, _ = browser_session
    for name in ("02_table4_architectures", "07_input_exclusion_800_runs", "09_claims"):
        page.goto(f"{base_url}{name}.html")
        headings = page.locator(".gpc-table th:visible").filter(
            has_text=re.compile("^(This run|Published|Verdict)$")
        )
        right_edges = [
            box["x"] + box["width"] for box in (heading.bounding_box() for heading in headings.all())
        ]
        assert len(right_edges) > 1 and max(right_edges) <= 390, name


def test_figure_enlarges_on_click(browser_session):
    page, base_url, _ = browser_session
    page.goto(base_url + "05_sensitivity.html")
    page.locator(".gpc-figure img").first.click()
    assert page.locator("dialog.gpc-enlarged img").bounding_box()["width"] > 2 * 390
    page.keyboard.press("Escape")
    assert not page.locator("dialog.gpc-enlarged").is_visible()


def test_front_page_has_artifact_links_findings_and_verdicts(site):
    front_page = BeautifulSoup((site / "index.html").read_bytes(), "html.parser")
    names = [link.get_text() for link in front_page.select("#the-papers-tables-and-figures li a")]
    resnet = ["Table 4", "Table 5", "Table 6", *(f"Figure {number}" for number in range(6, 11))]
    assert names == [*resnet, "Table 2", *(f"Figure {number}" for number in range(5, 11))]
    assert len(front_page.select("#what-this-run-found li")) == 5
    claims_page = BeautifulSoup((site / "09_claims.html").read_bytes(), "html.parser")
    verdict_table = claims_page.select_one("article table")
    assert verdict_table.find_parent("section").h1 and len(verdict_table.select("tbody tr")) == 9
    assert front_page.select_one("#verdicts table").get_text().split() == verdict_table.get_text().split()


def test_internal_links_resolve(site):
    pages = {path: BeautifulSoup(path.read_bytes(), "html.parser") for path in site.glob("*.html")}
    links = {
        (path, urlsplit(anchor["href"])) for path, soup in pages.items() for anchor in soup.select("a[href]")
    }
    assert len(links) > 500
    for path, link in links:
        if not link.scheme:
            target = site / unquote(link.path) if link.path else path
            assert target.is_file(), f"{path.name}: {link.path}"
            assert not link.fragment or pages[target].find(id=link.fragment), f"{path.name}: {link.fragment}"


def test_explorer_is_linked_and_follows_dark_theme(browser_session):
    page, base_url, errors = browser_session
    page.goto(base_url + "index.html")
    page.get_by_role("link", name="Open the explorer").click()
    page.locator("#design svg").wait_for()
    assert page.locator("#mix svg").count() == 2

    page.emulate_media(color_scheme="dark")
    page.goto(base_url + "10_predict.html")
    basis = page.frame_locator("iframe").locator("#basis")
    basis.get_by_text("Predictions").wait_for()
    assert min(map(int, re.findall(r"\d+", basis.evaluate("node => getComputedStyle(node).color"))[:3])) > 150
    assert not errors


def test_explorer_opens_on_a_rounded_mix_with_every_prediction(site, browser):
    with browser.new_page() as page:
        page.goto((site / "results" / "explorer.html").resolve().as_uri())
        values = [field.input_value() for field in page.locator("input[type=number]").all()]
        assert values and max(len(value.replace(".", "").strip("0")) for value in values) <= 5
        assert "no prediction" not in page.inner_text("body").lower()
