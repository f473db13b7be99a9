"""Opens a report in headless Chromium, uses its graphs, and prints what happened as JSON."""

import json
import shutil
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

# The canvas's pixels in each of its main colours.
COLOURS = """canvas => {
    const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    const counts = {};
    for (let at = 0; at < data.length; at += 4) {
        if (data[at + 3] < 255) continue;
        const name = "#" + ((1 << 24) | data[at] << 16 | data[at + 1] << 8 | data[at + 2]).toString(16).slice(1);
        counts[name] = (counts[name] ?? 0) + 1;
    }
    return Object.fromEntries(Object.entries(counts).filter(([, count]) => count > data.length / 1000));
}"""


def use_timeline(page):
    section = page.locator(".timeline").first
    canvas = section.locator("canvas")
    canvas.scroll_into_view_if_needed()
    box = canvas.bounding_box()
    labels = 72

    def point(share):
        page.mouse.move(box["x"] + labels + share * (box["width"] - labels), box["y"] + 2)

    def window():
        return section.locator(".window").inner_text()

    seen = {"whole": window(), "colours": canvas.evaluate(COLOURS)}
    point(0.75)
    seen["pointer"] = section.locator(".pointer").inner_text()
    point(0.5)
    page.mouse.down()
    point(0.75)
    page.mouse.up()
    seen["dragged"] = window()
    page.mouse.wheel(0, -100)
    page.wait_for_function(
        "before => document.querySelector('.window').textContent !== before", arg=seen["dragged"]
    )
    page.keyboard.press("0")
    seen["reset"] = window()
    section.get_by_label("Zoom in").click()
    seen["halved"] = window()
    section.get_by_text("Whole run").click()
    return seen


def use_flame_graph(page):
    section = page.locator(".flame").first
    boxes = section.locator("button")

    def shares():
        """The share of the width that each named box has."""
        return boxes.evaluate_all(
            """boxes => Object.fromEntries(boxes.filter(box => box.textContent).map(
                box => [box.textContent, box.offsetWidth / box.parentNode.offsetWidth]))"""
        )

    seen = {"whole": shares()}
    # The widest below the outermost function.
    third = boxes.nth(min(2, boxes.count() - 1))
    third.hover()
    seen["pointer"] = section.locator(".pointer").inner_text()
    third.click()
    seen["zoomed"] = shares()
    boxes.first.press("Enter")
    seen["reset"] = shares()
    return seen


def main(path):
    errors, requests = [], []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1200, "height": 900})
        page.on("console", lambda message: errors.append(message.text))
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.on("dialog", lambda dialog: (errors.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(path.as_uri())
        page.screenshot(path=path.with_suffix(".png"), full_page=True)
        page.pdf(path=path.with_suffix(".pdf"), format="A4")
        seen = {"text": page.inner_text("body"), "scripts": page.locator("script").count()}
        seen["figures"] = page.locator("figure svg").count()
        seen.update(use_timeline(page))
        if page.locator(".flame").count():
            seen["flame"] = use_flame_graph(page)
        page.set_viewport_size({"width": 420, "height": 900})
        seen["overflows"] = page.evaluate("document.documentElement.scrollWidth > innerWidth")
        browser.close()
    requests.remove(path.as_uri())
    print(json.dumps({"errors": errors, "requests": requests, **seen}))


main(Path(sys.argv[1]).resolve())
