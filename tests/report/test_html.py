"""The HTML report, in headless Chromium."""

import shutil

import pytest
from conftest import BUG, DEMO
from playwright.sync_api import sync_playwright
from reports import finding, report_of_markup

import fold
from fold import Coverage, Gap, Location, Report

COPY = """\
int {name}(const int *items, int count) {{
    int total = 0; /* {{ */
    for (int i = 0; i < count; i++) {{
        if (items[i] < 0)
            continue;
        total += items[i] * {factor};
    }}
    total -= count;
    return total;
}}
int after_{name};
"""


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("google-chrome")
    assert program, "install Chromium"
    quiet = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=quiet)


@pytest.fixture
def show(browser, tmp_path):
    """Opens a report. No page may log an error, or ask for anything but itself."""
    context = browser.new_context(offline=True, viewport={"width": 1280, "height": 720})
    page, problems, path = context.new_page(), [], tmp_path / "report.html"
    page.on("pageerror", problems.append)
    page.on("console", lambda message: problems.append(message.text))
    page.on("request", lambda it: it.url.startswith(path.as_uri()) or problems.append(it.url))

    def show(report, fragment=""):
        path.write_text(fold.render(report, "html"))
        page.goto(path.as_uri() + fragment)
        return page

    yield show
    context.close()
    assert problems == []


def texts(page, selector):
    return page.locator(selector).all_text_contents()


def test_a_trace_is_stepped_through_by_keyboard(show, monkeypatch):
    monkeypatch.chdir(DEMO)
    report = fold.scan(processes=1)
    page = show(report)
    assert texts(page, "#detail td button") == ["leak", "div-by-zero", "oob", "uaf"]
    page.keyboard.press("j")
    page.keyboard.press("ArrowDown")
    assert texts(page, "h2") == ["per_box may be zero in this division"]
    for number, step in enumerate(report.findings[1].trace, 1):
        assert texts(page, "[aria-current=true]") == [f"{number}{step.message.replace('`', '')}"]
        source = (DEMO / step.path).read_text().splitlines()[step.line - 1]
        assert texts(page, ".line.current > span") == [str(step.line), source]
        page.keyboard.press("ArrowRight")
    assert texts(page, ".line.current .keyword") == ["return"]
    assert 0 < page.locator("[aria-current=true]").bounding_box()["y"] < 720
    page.keyboard.press("ArrowLeft")
    assert "calls boxes_needed" in texts(page, "[aria-current=true]")[0]


def test_filters_and_search_among_10000_findings(show, tmp_path):
    findings = [
        finding(
            number,
            f"{('lib', 'app/ui')[number % 2]}/{number % 100}.c",
            message=f"fault number {number}.",
            detector=("oob", "leak", "uaf", "uninit", "overflow")[number % 5],
            confidence="proved" if number < 1000 else "heuristic",
            lane="clang" if number < 500 else "rust-mir",
            confirmation={"state": "refuted"} if number == 20 else None,
        )
        for number in range(10_000)
    ]
    page = show(Report(findings=findings, directory=str(tmp_path)), f"#{findings[-1].id}")
    assert texts(page, "h2") == ["fault number 9999."]
    assert "fault number 9999." in texts(page, ".row[aria-selected=true]")[0]
    assert page.locator("*").count() < 500  # which is what keeps it quick
    narrowing = {"lib": "5,000", "oob": "1,000", "leak": "2,000", "proved": "200", "clang": "100"}
    for value, count in (narrowing | {"refuted": "1"}).items():
        page.click(f'label[title="{value}"]')
        assert texts(page, "#count") == [f"{count} of 10,000"]
    assert "confirmation: refuted" in texts(page, "#detail .badge")
    page.click("#clear")
    page.keyboard.press("/")
    page.keyboard.type("UAF 777.")
    assert texts(page, "#count") == ["10 of 10,000"]
    assert texts(page, "h2") == ["fault number 777."]


def test_clones_stand_side_by_side(show, project):
    project.write("a.c", COPY.format(name="first", factor=2))
    project.write("b.c", COPY.format(name="second", factor=3) + COPY.format(name="third", factor=2))
    page = show(fold.scan(project.root, detectors=["clone"], processes=1))
    page.click(".row")
    assert page.locator(".pair:not(.title)").count() == 10
    assert texts(page, ".changed") == ["first", "second", "2", "3"]
    left, right = (it.bounding_box() for it in page.locator(".differs").all()[:2])
    assert left["y"] == right["y"] and left["x"] + left["width"] <= right["x"]
    page.keyboard.press("ArrowRight")
    assert texts(page, ".changed") == ["first", "third"]


def test_markup_stays_text(show, tmp_path):
    page = show(report_of_markup(tmp_path))
    for _ in ("summary", "trace", "copies"):
        assert '<img src=x onerror="document.title=1">' in page.inner_text("#detail")
        assert (page.locator("img").count(), page.locator("script").count()) == (0, 2)
        page.keyboard.press("j")
    assert page.title().startswith("Fold: 2 findings")


def test_gaps_and_findings_without_source(show, tmp_path):
    (tmp_path / "a.c").write_text(BUG)
    findings = [finding(), finding(1, location=Location("app", 0, 0, "main", 0x40), trace=[])]
    coverage = Coverage(failed=[Gap(f"{number}.c", "it crashed") for number in range(250)])
    digests = {"a.c": "that of another version"}
    page = show(Report(1, findings, coverage, directory=str(tmp_path), digests=digests))
    page.keyboard.press("j")
    assert "changed since the scan" in page.inner_text("#detail")
    assert (page.locator(".line").count(), page.locator(".step").count()) == (0, 2)
    page.keyboard.press("j")
    assert texts(page, ".title") == ["app at 0x40 in main"]
    page.get_by_role("button", name="Failed: 250 units").click()
    page.get_by_role("button", name="Show more").click()
    assert page.get_by_text("it crashed").count() == 250


def test_an_empty_report_says_so(show):
    page = show(Report())
    page.keyboard.press("j")
    assert texts(page, "h2") == ["No findings, and no code to analyse."]
