"""The console in headless Chromium, found by what a person reads. The first argument is the server's address."""

import os
import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import Locator, Page, expect, sync_playwright

ADDRESS = sys.argv[1]
DEADLINE_MS = int(os.environ.get("BROWSER_DEADLINE_MS", "120000"))
expect.set_options(timeout=DEADLINE_MS)


class Console:
    def __init__(self, page: Page, address: str = ADDRESS) -> None:
        self.address = address
        self.page = page
        self.main = page.locator("main")
        self.dialog = page.get_by_role("dialog")

    def sign_in(self, role: str) -> None:
        self.page.get_by_label("Token").wait_for()
        self.page.wait_for_load_state()
        self.page.get_by_label("Token").fill(f"secret-token-of-the-{role}")
        self.page.keyboard.press("Enter")
        expect(self.page.locator(".who")).to_contain_text(f"the-{role}")

    def open(self, path: str) -> None:
        self.page.goto(f"{self.address}/console{path}")
        expect(self.page.locator(".waiting")).to_have_count(0)

    def open_until(self, path: str, text: str) -> None:
        """For what is still on its way through the pipeline."""
        deadline = time.monotonic() + DEADLINE_MS / 1000
        self.open(path)
        while text not in self.main.inner_text():
            assert time.monotonic() < deadline, f"{path} never showed {text}"
            self.open(path)

    def follow(self, link: str) -> None:
        with self.page.expect_navigation():
            self.page.get_by_role("link", name=link, exact=True).first.click()

    def press(self, button: str, within: Locator | None = None) -> None:
        (within or self.page).get_by_role("button", name=button, exact=True).click()

    def card(self, title: str) -> Locator:
        return self.page.get_by_role("region", name=title, exact=True)

    def fill(self, within: Locator, fields: dict[str, str]) -> None:
        for label, value in fields.items():
            within.get_by_label(label, exact=True).fill(value)

    def shows(self, *texts: str, within: Locator | None = None) -> None:
        for text in texts:
            expect(within or self.main).to_contain_text(text)

    def figure(self, what: str, wanted: str) -> None:
        expect(self.dialog.locator(".tiles div", has_text=what).first.locator("dd")).to_have_text(wanted)

    def confirm(self, button: str, outcome: str) -> None:
        """With a double click, which must do it once."""
        self.dialog.get_by_role("button", name=button, exact=True).dblclick()
        self.shows(outcome, within=self.dialog)
        with self.page.expect_navigation():
            self.press("Done")

    def type(self, *texts: str) -> None:
        """Into the field that has the focus, and those after it."""
        for index, text in enumerate(texts):
            if index:
                self.page.keyboard.press("Tab")
            self.page.keyboard.type(text)

    def paste(self, field: Locator, text: str) -> None:
        self.page.evaluate("text => navigator.clipboard.writeText(text)", text)
        field.press("ControlOrMeta+v")

    def saved_by(self, button: str, within: Locator | None = None) -> Path:
        with self.page.expect_download() as download:
            self.press(button, within)
        path = Path(download.value.suggested_filename)
        download.value.save_as(path)
        return path

    def holds(self, label: str, values: list[str]) -> None:
        fields = self.page.get_by_label(label, exact=True)
        expect(fields).to_have_count(len(values))
        for index, value in enumerate(values):
            expect(fields.nth(index)).to_have_value(value)

    def apply(self, outcome: str, button: str = "Apply now") -> None:
        self.press("See the effect")
        self.confirm(button, outcome)

    def colleague(self) -> "Console":
        """In a browser of their own."""
        other = Console(self.page.context.browser.new_context().new_page(), self.address)
        other.open("")
        other.sign_in("admin")
        return other

    def fits(self) -> None:
        assert self.page.evaluate("document.documentElement.scrollWidth <= innerWidth"), self.page.url
        hidden_columns = "[...document.querySelectorAll('main .scroll')].some(it => it.scrollWidth > it.clientWidth + 1)"
        assert not self.page.evaluate(hidden_columns), self.page.url


@contextmanager
def console(role: str | None, width: int = 1280, address: str = ADDRESS) -> Iterator[Console]:
    """Fails if a script does, or if a page breaks its own policy or asks another host for anything."""
    faults: list[str] = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        context = browser.new_context(viewport={"width": width, "height": 800}, permissions=["clipboard-read", "clipboard-write"])
        context.set_default_timeout(DEADLINE_MS)
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("console", lambda said: faults.extend([said.text] * ("Content Security Policy" in said.text)))
        page.on("request", lambda request: faults.extend([request.url] * (not request.url.startswith((address, "data:")))))
        opened = Console(page, address)
        opened.open("")
        if role:
            opened.sign_in(role)
        try:
            yield opened
        except Exception:
            print(page.locator("body").inner_text(), faults, file=sys.stderr)
            raise
    assert not faults, faults
