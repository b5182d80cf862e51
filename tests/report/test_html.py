"""The HTML report, in headless Chromium. Its navigation is tested in Firefox too."""

import shutil
import time

import pytest
from conftest import BUG, DEMO, TESTS
from marionette_driver.marionette import Marionette
from playwright.sync_api import sync_playwright
from reports import finding, report_of_markup

import fold
from fold import Coverage, Gap, Location, Report, Step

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
    assert texts(page, "#detail td button") == ["div-by-zero", "oob", "leak", "uaf"]
    page.keyboard.press("j")
    page.keyboard.press("ArrowDown")
    assert texts(page, "h2") == ["copy has no room for the terminator that strcpy writes"]
    page.keyboard.press("k")
    assert texts(page, "h2") == ["per_box may be zero in this division"]
    for number, step in enumerate(report.findings[0].trace, 1):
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


def copies(project, *texts, suffix="cpp", detector="clone"):
    for number, text in enumerate(texts):
        project.write(f"{number:02}.{suffix}", text)
    return fold.scan(project.root, detectors=[detector], processes=1)


def last_lines(page):
    return texts(page, ".pair:not(.title):last-child .line > :first-child")


def test_every_member_of_a_large_group_is_whole(show, project):
    group = [COPY.format(name=f"copy{number}", factor=2) for number in range(14)]
    page = show(copies(project, *group, suffix="c"))
    page.click(".row")
    page.get_by_role("button", name="copy13").click()
    assert (last_lines(page), texts(page, ".changed")) == (["10", "10"], ["copy0", "copy13"])


@pytest.mark.parametrize(
    "head",
    [
        "struct N { int a; N(int);\n}; N::N(int x) : a{x}\n{",
        "\nvoid N(int x, int a = {}\n){",
        "\nvoid N(int x, int a)\n{" + "\n    a += x;" * 400,
    ],
    ids=["initializer", "default", "long"],
)
def test_a_body_is_compared_to_its_end(show, project, head):
    text = head + "\n    a += x;" * 6 + "\n    a *= FACTOR;\n}\nint after_N;\n"
    first, second = (text.replace("N", it).replace("FACTOR", it[-1]) for it in ("n2", "n3"))
    page = show(copies(project, first, second))
    page.click(".row")
    assert last_lines(page) == [str(text.count("\n") - 1)] * 2
    assert texts(page, ".changed")[-2:] == ["2", "3"]
    assert page.locator(".skipped").count() == 0


@pytest.mark.parametrize(
    ("suffix", "head", "line", "end"),
    [
        ("py", "def N(a):", "    a = a + 1", ""),
        ("js", "function N(a = {}) {", "  a = a + 1;", "}"),
        ("rs", "pub fn N(mut a: u8) {", "    a = a + 1;", "}"),
    ],
)
def test_other_languages_give_their_extents_too(show, project, suffix, head, line, end):
    text = "\n".join([head, *[line] * 7, end or "    return a", ""])
    page = show(copies(project, text.replace("N", "f"), text.replace("N", "g"), suffix=suffix))
    page.click(".row")
    assert last_lines(page) == ["9", "9"]


def test_the_methods_of_alike_classes_stand_beside_their_partners(show):
    path = TESTS / "fixtures/quality/class_dup.cpp"
    page = show(fold.scan(path, detectors=["class-dup"], processes=1))
    page.click(".row")
    names = ["Counter::add", "Tally::record", "Counter::is_full", "Tally::has_enough"]
    assert texts(page, ".title b") == names


def test_faults_far_along_a_line_are_shown(show, project):
    filler = "".join(f"int v{number} = 1; " for number in range(200))
    project.write(
        "a.c", f"int f(int n) {{ {filler} int zero = 0; {{ {filler} }} return n / zero; }}"
    )
    page = show(fold.scan(project.root, processes=1))
    page.click(".row")
    (line,) = texts(page, ".line > :last-child")
    assert "int zero = 0;" in line and line.endswith("return n / zero; }") and len(line) < 700
    assert texts(page, ".pointed")[-1] == "n" and page.locator(".pointed").count() == 2


def test_tabs_reach_their_stops_and_wide_spaces_stay(show, project):
    project.write(
        "a.c", "int f(int n) {\nint\tzero = 0; // a\u3000b\xa0c\n\treturn\tn / zero;\n}\n"
    )
    page = show(fold.scan(project.root, processes=1))
    page.click(".row")
    lines = ["int zero = 0; // a\u3000b\xa0c", "    return  n / zero;"]
    assert texts(page, ".line > :last-child")[1:3] == lines
    assert texts(page, ".pointed")[-1] == "n"


def test_a_folder_takes_in_its_subfolders(show, tmp_path):
    paths = ["a.c", "src/a.c", "src/net/a.c", "src/net/tls/a.c", "src-old/a.c"]
    findings = [finding(number, path) for number, path in enumerate(paths)]
    page = show(Report(findings=findings, directory=str(tmp_path)))
    for folder, count in {".": 1, "src": 3, "src/net": 2, "src-old": 1}.items():
        page.click(f'label[title="{folder}"]')
        assert texts(page, "#count") == [f"{count} of 5"]
        page.click("#clear")


def test_long_names_show_where_they_differ(show, tmp_path):
    start = "components/a_very_long_name_of_a_component_that_goes_on_and_on"
    findings = [finding(number, f"{start}_{number}/driver.c") for number in range(2)]
    page = show(Report(findings=findings, directory=str(tmp_path)))
    is_end_in_sight = """node => {
        const text = document.createTreeWalker(node, NodeFilter.SHOW_TEXT).nextNode();
        const end = new Range();
        end.setStart(text, text.length - 14), end.setEnd(text, text.length);
        const [inner, outer] = [end.getBoundingClientRect(), node.getBoundingClientRect()];
        return inner.left >= outer.left - 1 && inner.right <= outer.right + 1;
    }"""
    names = page.locator('label[title^="components/"] span:first-of-type, .row > :last-child')
    assert [it.evaluate(is_end_in_sight) for it in names.all()] == [True] * 4


def test_search_reads_the_trace_and_the_cwe(show, tmp_path):
    findings = [finding(0), finding(1, cwe=416), finding(2)]
    findings[2].trace[0] = Step("pool.c", 1, 1, "recycle", "`release` frees it here")
    page = show(Report(findings=findings, directory=str(tmp_path)))
    for words, number in {"cwe-416": 1, "release frees": 2, "recycle": 2, "pool.c": 2}.items():
        page.fill("#search", words)
        assert texts(page, "#count") == ["1 of 3"] and f"#{number:016x}" in page.url


@pytest.mark.parametrize("width", [1280, 700])
def test_next_stays_under_the_pointer(show, project, width):
    project.write("a.c", "int a;\n" * 200)
    trace = [Step("a.c", line, 1, "f", f"step at {line}") for line in range(10, 200, 20)]
    page = show(Report(findings=[finding(trace=trace)], directory=str(project.root)))
    page.set_viewport_size({"width": width, "height": 720})
    page.click(".row")
    box = page.get_by_role("button", name="Next").bounding_box()
    for _ in trace[1:]:
        page.mouse.click(box["x"] + 5, box["y"] + 5)
    assert texts(page, "[aria-current=true]") == ["10step at 190"]
    assert box["y"] < page.locator("[aria-current=true]").bounding_box()["y"] < 720


@pytest.mark.parametrize("width", [320, 420, 920])
def test_the_search_box_keeps_its_room(show, tmp_path, width):
    page = show(Report(findings=list(map(finding, range(1200))), directory=str(tmp_path)))
    page.set_viewport_size({"width": width, "height": 720})
    page.fill("#search", "zero")
    box = page.locator("#search").bounding_box()
    assert box["width"] >= 140 and box["x"] + box["width"] <= width


class Chromium:
    def __init__(self, page):
        self.run, self.open = page.evaluate, page.goto
        self.back, self.forward, self.reload = page.go_back, page.go_forward, page.reload
        self.click = page.click
        self.type = lambda selector, text: page.locator(selector).press_sequentially(text)


class Firefox:
    def __init__(self, driver):
        self.open, self.reload = driver.navigate, driver.refresh
        self.back, self.forward = driver.go_back, driver.go_forward
        self.run = lambda script: driver.execute_script(f"return {script}")
        self.click = lambda selector: driver.find_element("css selector", selector).click()
        self.type = lambda selector, text: driver.find_element("css selector", selector).send_keys(
            text
        )


@pytest.fixture(params=["chromium", "firefox"])
def window(request, tmp_path, monkeypatch):
    if request.param == "chromium":
        yield Chromium(request.getfixturevalue("show")(Report()))
        return
    program = shutil.which("firefox-esr") or shutil.which("firefox")
    assert program, "install Firefox"
    monkeypatch.setenv("HOME", str(tmp_path))
    settings = {"prefs": {"network.dns.disabled": True}, "gecko_log": str(tmp_path / "firefox.log")}
    driver = Marionette(bin=program, port=0, headless=True, **settings)
    try:
        driver.start_session()
        driver.set_window_rect(width=1280, height=800)
        yield Firefox(driver)
    finally:
        driver.cleanup()


def test_back_reload_and_links_keep_the_place(window, tmp_path):
    findings = [finding(number, message=f"fault {number}") for number in range(4)]
    findings[3].severity = findings[2].severity = "note"
    path = tmp_path / "report.html"
    path.write_text(fold.render(Report(findings=findings, directory=str(tmp_path)), "html"))

    def assert_shown(title, count, words=""):
        script = """[document.querySelector("h2").textContent.slice(0, 10),
            document.querySelector("#count").value[0], document.querySelector("#search").value]"""
        for _ in range(200):  # the page hears of a new address a moment after the browser
            if (shown := window.run(script)) == [title, str(count), words]:
                return
            time.sleep(0.05)
        pytest.fail(f"it shows {shown}")

    window.open("about:blank")
    window.open(path.as_uri())
    window.click("#row-0")
    window.type("#list", "j")
    window.click('label[title="note"]')
    window.type("#search", "fault 0003")
    assert_shown("fault 3", 1, "fault 0003")
    window.reload()
    assert_shown("fault 3", 1, "fault 0003")
    assert window.run("""document.querySelector('label[title="note"] input').checked""")
    for earlier in (("fault 2", 2), ("fault 1", 4), ("fault 0", 4), ("4 findings", 4)):
        window.back()
        assert_shown(*earlier)
    window.forward()
    assert_shown("fault 0", 4)
    window.open(f"{path.as_uri()}#0123abcd")
    assert_shown("4 findings", 4)
    said = window.run('document.querySelector("[role=alert]").textContent')
    assert "no finding with the ID 0123abcd" in said
