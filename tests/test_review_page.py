"""The review page, in a real browser."""

import shutil
import threading
from dataclasses import replace
from pathlib import Path

import pytest
from studies import GRID, SPEECH, save, table
from study_steps import RESULTS, ledger, run
from word_lists import session, spoken_words, word_list

from stopnet.labels.textgrid import interval_tier
from stopnet.review.conditions import Condition
from stopnet.review.queue import Sample
from stopnet.review.review import Review
from stopnet.review.server import listen
from stopnet.review.updates import Updater
from stopnet.study.store.folder import Study

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
pytestmark = [
    pytest.mark.usefixtures("in_scratch_folder"),
    pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium"),
]
MARKUP = "<img src=x onerror=alert(1)>"
COUNT_SOUNDS = """
window.sounds = 0;
const start = AudioBufferSourceNode.prototype.start;
AudioBufferSourceNode.prototype.start = function () { window.sounds++; window.rate = this.context.sampleRate;
  start.call(this); };
"""


@pytest.fixture
def open_page(annotator):
    """Opens a review. The test fails if the page has an error, or asks another server for anything."""
    words = interval_tier("words", 0, GRID.end, [(0, GRID.end, MARKUP)])
    run(annotator, save(Path("corpus/a.wav"), grid=replace(GRID, tiers=(words, GRID.tiers[1]))))
    servers = []
    problems = []
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))

        def opened(*where, sample=None, position=0, updater=None):
            server, address = listen(Review(Study(RESULTS), list(map(Condition.parse, where)), sample), 0, updater)
            servers.append(server)
            threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
            page = browser.new_page()
            page.add_init_script(COUNT_SOUNDS)
            page.on("pageerror", problems.append)
            page.on("console", lambda line: "Content Security" in line.text and problems.append(line.text))
            page.on("request", lambda request: request.url.startswith(address) or problems.append(request.url))
            page.goto(address)
            at_stop(page, position)
            return page, server

        yield opened
        browser.close()
    for server in servers:
        server.shutdown()
    assert not problems


def at_stop(page, position):
    expect(page.locator(f".stage[data-position='{position}'] canvas")).to_be_visible()


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def vot(page):
    return float(page.locator(".value output").inner_text().removesuffix(" ms").replace("−", "-"))


def decisions():
    return [entry["decision"] for entry in ledger()]


def test_a_review_by_keyboard_and_pointer(open_page, annotator):
    page, _ = open_page("vot_ms>0")
    expect(page.locator("h1")).to_contain_text(MARKUP)
    assert page.locator("img").count() == 0 and page.evaluate("[sounds, rate]") == [1, 16000]
    assert len(page.locator("canvas").evaluate("canvas => canvas.toDataURL()")) > 20_000, "it has a picture"
    first = vot(page)
    press(page, "ArrowRight", "Shift+ArrowRight", "6", "Enter")
    at_stop(page, 1)
    assert decisions() == ["moved", "marked"] and page.evaluate("sounds") == 2
    press(page, "f", "m")
    expect(page.get_by_role("dialog")).to_be_visible()
    page.keyboard.type("a note, nx")
    press(page, "Enter", "Enter")
    at_stop(page, 2)
    press(page, "x", "4", "Enter")
    at_stop(page, 3)
    press(page, "n")
    at_stop(page, 4)
    expect(page.locator(".count")).to_contain_text("4 of")
    press(page, "u")
    at_stop(page, 3)

    dragged = vot(page)
    line = page.locator(".line.voicing").bounding_box()
    page.mouse.move(line["x"], 300)
    page.mouse.down()
    page.mouse.move(line["x"] + 70, 300, steps=3)
    page.mouse.up()
    expect(page.locator(".standing")).to_have_text("not yet saved")
    assert vot(page) == pytest.approx(dragged + 20, abs=3)
    press(page, "+", "h", ".", "ArrowUp")
    at_stop(page, 2)
    assert decisions()[-4:] == ["excluded", "no burst", "undone", "moved"], "leaving a stop saves its changes"
    run(annotator)
    (placed,) = [row for row in table(RESULTS) if row["place"] and not row["confidence"]]
    assert (placed["place"], float(placed["vot_ms"])) == ("velar", first + 6)
    noted = {row["note"]: row for row in table(RESULTS)}
    assert float(noted["a note, nx"]["vot_ms"]) < 0 and noted["noise"]["status"] == "excluded"


def test_a_drag_never_moves_a_line_of_the_next_stop(open_page):
    page, _ = open_page("vot_ms>0")
    box = page.locator(".picture").bounding_box()
    held = hold_next_decision(page)
    page.mouse.move(box["x"] + 0.8 * box["width"], 300)
    page.mouse.down()
    page.mouse.move(box["x"] + 0.85 * box["width"], 300)
    held[0].continue_()
    at_stop(page, 1)
    page.mouse.move(box["x"] + 0.9 * box["width"], 300)
    page.mouse.up()
    press(page, "ArrowDown")
    at_stop(page, 2)
    assert decisions() == ["accepted"]


def test_the_grid_a_missed_stop_and_a_server_that_is_gone(open_page):
    page, server = open_page()
    total = len(table(RESULTS))
    press(page, "a", *"," * 12)
    expect(page.locator(".times")).to_contain_text("0.000")
    box = page.locator(".picture").bounding_box()
    for share in (0.53, 0.56):
        page.mouse.click(box["x"] + share * box["width"], 300)
    press(page, "Enter")
    expect(page.locator(".message")).to_contain_text("added")
    assert ledger()[0]["added"] and float(ledger()[0]["burst"]) == pytest.approx(0.036, abs=0.002)

    press(page, "g", "ArrowRight", "f")
    expect(page.locator("figure.flagged")).to_have_count(1)
    expect(page.locator("figure canvas")).to_have_count(total + 1)
    press(page, "Enter")
    expect(page.locator(".end")).to_contain_text("1 flagged")
    press(page, "Enter", "ArrowDown")
    at_stop(page, 1)
    assert decisions() == ["marked", "doubted", *["accepted"] * (total - 1)]
    page.reload()
    at_stop(page, 1)

    server.shutdown()
    server.server_close()
    press(page, "ArrowRight", "Enter")
    expect(page.locator(".message")).to_contain_text("does not answer")
    expect(page.locator(".standing")).to_have_text("not yet saved")


def test_a_blind_rater_sees_no_marks(open_page):
    page, _ = open_page(sample=Sample(2, "Ann"))
    assert page.locator(".line").count() == 0 == page.locator(".doubt, [aria-pressed=true]").count()
    press(page, "Enter")
    expect(page.locator(".message")).to_contain_text("Place the burst")
    press(page, "ArrowLeft", "v", "Shift+ArrowRight", "Enter")
    at_stop(page, 1)
    (rating,) = table(RESULTS, "ratings.csv")
    assert rating["who"] == "Ann" and float(rating["voicing_onset"]) - float(rating["burst"]) == pytest.approx(0.005)
    press(page, "n")
    expect(page.locator(".end")).to_be_visible()
    press(page, "ArrowUp")
    at_stop(page, 1)
    press(page, "1")
    expect(page.locator("[aria-pressed=true]")).to_contain_text("labial")
    assert [table(RESULTS, "ratings.csv")[-1][name] for name in ("decision", "place")] == ["no burst", "labial"]


def hold_next_decision(page):
    held = []
    page.route("**/decisions", lambda route: held.append(route), times=1)
    with page.expect_request("**/decisions"):
        press(page, "Enter")
    return held


def test_no_key_decides_by_accident(open_page, annotator):
    page, _ = open_page("vot_ms>0")
    expect(page.locator("header")).to_contain_text("where vot_ms>0")
    held = hold_next_decision(page)
    press(page, "Enter", "x")
    page.keyboard.type("2nd rep")
    held[0].continue_()
    expect(page.get_by_role("dialog").locator("input")).to_have_value("2nd rep")
    page.keyboard.type("etition\n")
    at_stop(page, 2)
    assert [(entry["decision"], entry["note"]) for entry in ledger()] == [
        ("accepted", ""),
        ("excluded", "2nd repetition"),
    ]

    box = page.locator(".picture").bounding_box()
    page.mouse.click(box["x"] + 0.9 * box["width"], 300)
    press(page, "ArrowDown")
    at_stop(page, 3)
    run(annotator)
    assert [row["status"] for row in table(RESULTS) if "not accepted" in row["doubt"]] == ["doubtful"]


def test_a_double_enter_accepts_one_page_of_the_grid(open_page, annotator):
    run(annotator, *(save(Path(f"corpus/{level}.wav"), SPEECH / level) for level in (2, 3)))
    page, _ = open_page()
    press(page, "g")
    expect(page.locator("figure canvas")).to_have_count(12)
    press(page, "Enter", "Enter")
    expect(page.locator(".message")).to_contain_text("too soon")
    assert len(ledger()) == 12
    press(page, ",")
    expect(page.locator("figcaption").first).to_contain_text(" accepted")


def test_undo_in_one_tab_leaves_a_later_decision_of_another(open_page):
    first, _ = open_page("vot_ms>0")
    press(first, "Enter")
    at_stop(first, 1)
    second, _ = open_page("vot_ms>0", position=1)
    press(second, "j", "1", "Enter")
    at_stop(second, 0)
    press(second, "x", "Enter")
    at_stop(second, 1)
    press(first, "u")
    expect(first.locator(".message")).to_contain_text("another tab")
    assert decisions() == ["accepted", "excluded"]
    press(second, "u")
    expect(second.locator(".standing")).to_have_text("accepted")
    press(second, "r")
    expect(second.locator(".standing")).to_have_text("excluded")


def test_a_word_is_corrected_and_a_missing_item_is_added(open_page, annotator):
    shutil.rmtree(RESULTS)
    run(annotator, session("ann/a.wav", 0, 1, 2, 4, 5, 6, 7), words=word_list(), target="initial")
    names = [label for label, _, _ in spoken_words()]
    updater = Updater(Study(RESULTS))
    page, _ = open_page("item=1,4", updater=updater)
    expect(page.locator(".tables")).to_have_text("The tables are up to date")
    page.keyboard.type(f"j{names[0]}\n")
    expect(page.locator("h1")).to_contain_text(names[0])
    page.keyboard.type(f"w{names[1]}\n")
    expect(page.locator("h1")).to_contain_text(names[1])
    expect(page.locator(".tables")).to_contain_text("The tables follow")
    page.keyboard.type(f"j{names[3]}\n")
    expect(page.locator("h1")).to_contain_text(f"This item was not found: {names[3]}")
    page.keyboard.type("mfaint\n")
    press(page, "ArrowDown")
    expect(page.locator(".message")).to_contain_text("This is not saved")
    press(page, "a", "ArrowLeft", "v", "Shift+ArrowRight", "Enter")
    expect(page.locator(".message")).to_contain_text("The stop is added")
    run(annotator)
    assert table(RESULTS)[3]["note"] == "faint"
    assert [row["item"] for row in table(RESULTS)] == list("22345678")
