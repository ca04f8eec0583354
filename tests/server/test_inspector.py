"""The inspector, in Chromium."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from memengine.cli.demo import QUESTIONS, SAMPLE
from tests.server.support import serving
from tests.support import notes, user

pytestmark = pytest.mark.slow
MARKUP = '<img src=x onerror="document.title=1"><script>document.title=1</script></pre><b>bold</b>'
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs Chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=OFFLINE)


@pytest.fixture
def page(browser):
    """It fails a test in which a script throws, breaks the security policy, or reaches another server."""
    faults = []
    with browser.new_context() as context:
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda line: "Policy" in line.text and faults.append(line.text))
        page.on("request", lambda request: "//127.0.0.1:" in request.url or faults.append(request.url))
        yield page
    assert faults == []


def sign_in(page, server, view=None, key=None):
    page.goto(f"{server.url}/#key={key or server.key}")
    expect(page.get_by_role("heading", name="Overview")).to_be_visible()
    if view:
        page.get_by_role("link", name=view).click()


def test_the_demo_opens_on_the_sample_and_explains_its_answers(page):
    with serving("demo", "--serve") as demo:
        sign_in(page, demo)
        assert "key" not in page.url
        expect(page.locator("main")).to_contain_text("PostgreSQL")
        page.get_by_role("link", name="Ask").click()
        outcomes = "Answered from the summaries", "Fell back to the archive", "Nothing was found"
        for question, outcome in reversed(list(zip(QUESTIONS, outcomes, strict=True))):
            page.get_by_label("Question").fill(question)
            page.keyboard.press("Enter")
            expect(page.get_by_text(outcome)).to_be_visible()
        expect(page.locator("pre")).to_contain_text("<recalled-memory>")
        assert int(page.get_by_text("Tokens saved").locator("+ dd").inner_text()) > 0
        page.get_by_text("Signals").first.click()
        expect(page.locator("li .signals dd").first).to_be_visible()


def test_a_wrong_or_revoked_key_leads_to_the_sign_in_form(page, server):
    page.goto(server.url)
    page.get_by_label("Key", exact=True).fill("memk_wrong")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("unknown or revoked")
    page.get_by_label("Key", exact=True).fill(server.key)
    page.keyboard.press("Enter")
    expect(page.get_by_text("holds no messages yet")).to_be_visible()
    server.service.keys.revoke(server.key)
    page.get_by_role("link", name="Facts").click()
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()


def test_a_dropped_file_is_imported_into_the_chosen_namespace_and_exported_again(page, server):
    sign_in(page, server)
    page.get_by_label("Namespace").select_option(label="Another…")
    page.get_by_label("Its name").fill("team/a")
    page.keyboard.press("Enter")
    expect(page.get_by_text("“team/a” holds no messages")).to_be_visible()
    script = """(files) => {
        const dragged = new DataTransfer();
        for (const [name, text] of files) dragged.items.add(new File([text], name));
        return dragged;
    }"""
    files = page.evaluate_handle(script, [["sample.json", SAMPLE.read_text()], ["other.json", '{"a": 1}']])
    page.locator(".drop").dispatch_event("drop", {"dataTransfer": files})
    expect(page.get_by_text("sample.json: 33 messages added")).to_be_visible()
    expect(page.get_by_role("alert")).to_contain_text("other.json")
    expect(page.get_by_text("Messages", exact=True).locator("+ dd")).to_have_text("33")
    with page.expect_download() as download:
        page.get_by_role("button", name="Export").click()
    assert len(download.value.path().read_text().splitlines()) == 33 and server.memory.namespaces() == ["team/a"]


def test_a_fact_is_found_corrected_pinned_and_forgotten_by_keyboard(page, server):
    def press(name):
        for _ in range(30):
            if page.evaluate("document.activeElement.textContent") == name:
                return page.keyboard.press("Enter")
            page.keyboard.press("Tab")
        raise AssertionError(f"Tab does not reach {name}")

    memory, cards = server.memory, page.locator("li.card")
    memory.add([user("My locker is number 214."), *notes(5)], session="gym")
    memory.flush()
    sign_in(page, server, "Facts")
    page.get_by_label("Words in a fact").fill("lockers")
    page.keyboard.press("Enter")
    expect(cards).to_have_count(1)
    press("Correct")
    page.get_by_label("What is true").fill("My locker is number 96.")
    press("Correct")
    expect(cards).to_contain_text("96")
    press("Source and history")
    expect(cards.locator(".outdated")).to_have_text("My locker is number 214.")
    press("Pin")
    expect(page.get_by_role("dialog")).to_be_visible()
    page.keyboard.press("Enter")
    expect(cards.get_by_text("pinned", exact=True)).to_be_visible()
    assert [(fact.text, fact.pinned) for fact in memory.facts(matching="locker")] == [("My locker is number 96.", True)]
    press("Forget")
    page.keyboard.press("Enter")  # the focus is on Cancel
    expect(page.get_by_role("dialog")).to_have_count(0)
    assert memory.facts(matching="96")
    page.keyboard.press("Enter")
    press("Forget")
    expect(page.get_by_text("Forgotten.")).to_be_visible()
    assert not memory.facts(matching="96", outdated=True)


def test_a_session_is_read_beside_its_summaries_a_page_at_a_time(page, server):
    memory = server.memory
    memory.add(notes(120), session="move")
    memory.flush()
    memory.add("The newest turn.", session="move")
    sign_in(page, server, "Sessions")
    page.get_by_role("link", name="move").click()
    for shown in (50, 100):
        expect(page.locator("li.card")).to_have_count(shown)
        page.get_by_role("button", name="Show more").click()
    expect(page.locator("li.card").last).to_contain_text("Not summarised yet")
    kept = [item.text for summary in memory.summaries() for item in summary.items]
    assert page.locator(".kept").count() == len(kept) > 0
    dropped = page.locator("li mark").all_inner_texts()
    assert dropped and not set(dropped) & set(kept)


def test_stored_text_stays_text_and_fits_a_phone(page, server):
    memory = server.memory.scoped(MARKUP)
    memory.add(user(f"Decision: my kettle is {MARKUP} {'x' * 300}.", name=MARKUP), session=MARKUP)
    memory.remember(f"My kettle is {MARKUP}", pinned=True)
    memory.flush()
    page.set_viewport_size({"width": 360, "height": 700})
    sign_in(page, server)

    def check():
        expect(page.locator("main")).to_contain_text(MARKUP)
        assert page.locator("body img, main script").count() == 0 and page.title() != "1"
        assert page.evaluate("document.documentElement.scrollWidth") <= 360

    check()
    for view in ("Facts", "Sessions"):
        page.get_by_role("link", name=view).click()
        expect(page.get_by_role("heading", name=view)).to_be_visible()
        check()
    page.get_by_role("link", name=MARKUP).click()
    expect(page.locator(".beside")).to_be_visible()
    check()
    page.get_by_role("link", name="Ask").click()
    page.get_by_label("Question").fill("What is my kettle?")
    page.keyboard.press("Enter")
    check()


def test_a_reader_is_offered_no_change(page, server):
    server.memory.scoped("bo").remember("My locker is number 214.")
    sign_in(page, server, "Facts", server.service.keys.create(namespace="bo", read_only=True)[0])
    expect(page.locator("li.card")).to_contain_text("214")
    assert page.locator("li.card button").count() == 0 and page.locator("#namespace option").all_inner_texts() == ["bo"]


def test_loading_and_a_failure_are_shown_and_it_can_be_tried_again(page, server):
    sign_in(page, server)
    held = []
    page.route("**/facts?*", lambda route: held.append(route), times=1)
    page.get_by_role("link", name="Facts").click()
    expect(page.get_by_text("Loading…")).to_be_visible()
    while not held:
        page.wait_for_timeout(20)
    held[0].abort()
    expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
    page.get_by_role("button", name="Try again").click()
    expect(page.get_by_text("holds no facts yet")).to_be_visible()
