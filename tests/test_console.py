"""The console in real Chromium. Any console error or outside request fails a test."""

import json
import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support import doc, ok, serving

HOSTILE = '<img src=x onerror="window.owned=1"><script>window.owned=1</script>'


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    if not chromium and not os.environ.get("CI"):
        pytest.skip("Chromium is not installed")
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture(scope="module", params=["", "/kb/search"], ids=["at the root", "under a prefix"])
def site(request, tmp_path_factory):
    with serving(tmp_path_factory.mktemp("data"), root_path=request.param) as site:
        site.service.load_demo()
        site.home = site.url + request.param
        yield site


@pytest.fixture
def page(browser, site):
    context = browser.new_context(permissions=["clipboard-read", "clipboard-write"])
    page, page.faults = (opened := context.new_page()), []
    opened.on(
        "console", lambda message: message.type == "error" and page.faults.append(message.text)
    )
    opened.on("pageerror", lambda error: page.faults.append(str(error)))
    inside = site.home, "data:", "blob:", "file:"
    opened.on(
        "request", lambda request: request.url.startswith(inside) or page.faults.append(request.url)
    )
    page.goto(f"{site.home}#key={site.admin_key}")
    expect(page.get_by_label("Query")).to_be_focused()
    yield page
    assert page.faults == []
    assert page.evaluate("window.owned") is None
    context.close()


def search(page, query):
    page.get_by_label("Query").fill(query)
    page.keyboard.press("Enter")


def press(page, name, role="button"):
    page.get_by_role(role, name=name, exact=True).first.click()


def test_search_shows_the_four_stages(site, page):
    assert site.admin_key not in page.url
    assert page.evaluate("[localStorage.length, document.cookie]") == [0, ""]
    page.get_by_role("button", name="my package never arrived").click()
    expect(page.locator(".hit h3").first).to_contain_text("Lost or delayed shipments")
    expect(page.locator(".badge.good")).to_contain_text("Answerable")
    keyword, meaning, _, reranked = (
        page.locator(".flow ol").nth(n).locator("li").first for n in range(4)
    )
    assert (
        keyword.get_attribute("title")
        != meaning.get_attribute("title")
        == reranked.get_attribute("title")
    )
    reranked.focus()
    expect(page.locator(".flow path.followed")).to_have_count(3)
    press(page, "Copy as curl")
    expect(page.get_by_text("Copied")).to_be_visible()
    curl = page.evaluate("navigator.clipboard.readText()")
    assert (f"{site.home}/v1/collections/demo/search" in curl, site.admin_key in curl) == (
        True,
        False,
    )
    page.get_by_label("Compare with").select_option("default")
    search(page, "reset my password")
    expect(page.get_by_text("Profile default, version 1")).to_have_count(2)
    expect(page.locator("mark").first).to_be_visible()


def test_the_playground_says_why_there_is_no_answer(page):
    for query, verdict in (("hello", "Small talk"), ("ORA-01556", "Unknown code")):
        search(page, query)
        expect(page.locator(".badge.warn")).to_contain_text(verdict)


def test_search_as_and_why_not(site, page):
    kb = site.collection(
        doc("open", "Refunds"), doc("code", "Refund override", access={"allow": ["staff"]})
    )
    page.goto(f"{site.home}#/playground?c={kb.name}&q=refund")
    expect(page.locator(".hit")).to_have_count(1)
    page.get_by_label("Document id").fill("code")
    press(page, "Explain")
    expect(page.get_by_text("admits only staff")).to_be_visible()
    page.get_by_label("Search as").fill("staff")
    search(page, "refund")
    expect(page.locator(".hit")).to_have_count(2)
    page.get_by_label("Filter").fill("{")
    search(page, "refund")
    expect(page.get_by_role("alert")).to_contain_text("not valid JSON")


def test_upload_label_and_evaluate(site, page):
    press(page, "Content", "link")
    page.get_by_label("New collection's name").fill("fresh")
    press(page, "Create")
    expect(page.get_by_text("No documents yet")).to_be_visible()
    files = {
        "refunds.md": "# Refunds\n\nHello. Refunds take five days.",
        "bad.md": "---\nacess: x\n---",
    }
    uploads = [
        {"name": n, "mimeType": "text/plain", "buffer": t.encode()} for n, t in files.items()
    ]
    page.locator("input[type=file]").set_input_files(uploads)
    expect(page.get_by_role("alert")).to_contain_text("access cannot be understood")
    press(page, "Refunds", "link")
    expect(page.get_by_text("Passage 1 › Refunds")).to_be_visible()

    press(page, "Playground", "link")
    search(page, "how many days for a refund")
    press(page, "This is the answer")
    expect(page.get_by_text("Added to the set")).to_be_visible()
    missed = {"id": "m", "query": "opening hours", "relevant": ["hours"]}
    ok(site.http.post("/v1/collections/fresh/labels/default", json={"questions": [missed]}))
    press(page, "Labels", "link")
    with page.expect_download() as download:
        press(page, "Export")
    assert (
        json.loads(download.value.path().read_text().splitlines()[0])["answer"]
        == "Refunds take five days."
    )

    press(page, "Quality", "link")
    press(page, "Run evaluation")
    expect(page.locator(".plots h3").first).to_contain_text("Served 0.500")
    expect(page.locator(".plots figure").first).to_contain_text("0.500")
    press(page, "opening hours", "link")
    expect(page.get_by_text("has no document with this id")).to_be_visible()


def test_no_label_replaces_another(site, page):
    kb = site.collection(*(doc(id, f"Refunds {id}", {"locale": "en"}) for id in "ab"))
    long = "refunds " * 20
    asked = [(f"{long}a", "", 0), (f"{long}a", "", 1), (f"{long}a", "en", 0), (f"{long}b", "", 0)]
    for query, locales, place in [*asked, asked[0]]:
        page.goto(f"{site.home}#/playground?c={kb.name}&q={query}&locales={locales}")
        page.reload()
        page.get_by_role("button", name="This is the answer").nth(place).click()
        expect(page.get_by_text("Added to the set")).to_be_visible()
    assert ok(site.http.get(f"{kb.path}/labels")) == {"sets": {"default": 4}}


def test_markup_in_documents_stays_text(site, page, cli, tmp_path):
    fields = {"title": HOSTILE, "url": "javascript:window.owned=1"}
    kb = site.collection(
        *(doc(f"{HOSTILE}{n}", f"Refund {HOSTILE}", {HOSTILE: HOSTILE}, **fields) for n in range(2))
    )
    hit = kb.search("refund")["results"][0]
    offer = {"search_id": "1", "query": HOSTILE, "passage_id": hit["passage_id"], "helpful": True}
    ok(site.http.post(f"{kb.path}/feedback", json=offer))

    def shows_it_as_text(within):
        expect(page.locator(within).first).to_contain_text(HOSTILE)
        assert page.locator("body script, body img[src=x], a[href^='javascript']").count() == 0

    page.goto(f"{site.home}#/playground?c={kb.name}&q=refund")
    shows_it_as_text(".hit")
    page.locator(".hit h3 a").first.click()
    shows_it_as_text("dl")
    press(page, "Labels", "link")
    press(page, "Accept")
    expect(page.get_by_text("1 labelled question")).to_be_visible()
    shows_it_as_text("table")
    press(page, "Quality", "link")
    press(page, "Run audit")
    shows_it_as_text(".hit")
    assert "script-src 'self';" in site.http.get("/").headers["content-security-policy"]

    (tmp_path / "q.jsonl").write_text(json.dumps({"query": HOSTILE, "relevant": ["gone"]}))
    (tmp_path / "e.jsonl").write_text(json.dumps({"name": "x", "sees": [HOSTILE]}))
    cli("audit", "-c", kb.name, "--html", tmp_path / "audit.html")
    cli(
        "eval", "-c", kb.name, "--questions", tmp_path / "q.jsonl", "--html", tmp_path / "eval.html"
    )
    cli(
        "evidence",
        "-c",
        kb.name,
        "--expectations",
        tmp_path / "e.jsonl",
        "--output",
        tmp_path,
        status=1,
    )
    for report in tmp_path.glob("*.html"):
        page.goto(report.as_uri())
        shows_it_as_text("body")


def test_signing_in_and_the_api_page(site, page):
    press(page, "Sign out")
    page.get_by_label("API key").fill(site.admin_key)
    page.keyboard.press("Enter")
    expect(page.get_by_label("Query")).to_be_visible()
    page.goto(f"{site.home}/docs")
    expect(page.locator(".opblock").first).to_contain_text("/search")
