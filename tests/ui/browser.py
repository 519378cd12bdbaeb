import shutil
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

# Without these Chromium calls home.
FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
# Only ends a hang.
TIMEOUT_MS = 90_000


@contextmanager
def chromium():
    expect.set_options(timeout=TIMEOUT_MS)
    with sync_playwright() as playwright:
        path = shutil.which("chromium") or shutil.which("google-chrome")
        assert path, "The tests need Chromium on PATH."
        browser = playwright.chromium.launch(executable_path=path, args=FLAGS)
        yield browser
        browser.close()
