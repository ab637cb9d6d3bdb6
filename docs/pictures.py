"""Remakes the screenshots in docs/images from the tutorial's own commands. It needs Chromium."""

import io
import re
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import Browser, sync_playwright

DOCS = Path(__file__).resolve().parent
# For each picture: its report, and the last part of the first card that it shows.
PICTURES = {
    "log-finding": ("storm/report.html", ".lines"),
    "shift-report": ("summer/report.html", ".rows"),
    "lake-incident": ("monitor/report.html", ".figures"),
}
OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]
DESKTOP, PHONE, MARGIN, SCALE = 760, 360, 10, 2


def run_tutorial(folder: Path) -> None:
    subprocess.run(["dredist", "demo", "--out", folder], check=True)
    for line in re.findall(
        r"^dredist (?:outliers|shift) .* --out .*", (DOCS / "tutorial.md").read_text(), re.M
    ):
        subprocess.run(shlex.split(line), cwd=folder, check=True)


def screenshot(browser: Browser, report: Path, last: str) -> Image.Image:
    """A light desktop, and beside it as much as fits of a dark phone."""
    desktop, phone = (
        browser.new_page(
            viewport={"width": width, "height": 1200}, color_scheme=theme, device_scale_factor=SCALE
        )
        for width, theme in ((DESKTOP, "light"), (PHONE, "dark"))
    )
    for page in (desktop, phone):
        page.goto(report.as_uri())
    box = desktop.locator(f".card {last}").first.bounding_box()
    assert box
    image = Image.new("RGB", (SCALE * (DESKTOP + PHONE), SCALE * round(box["y"] + box["height"] + MARGIN)))
    for page, left in ((desktop, 0), (phone, DESKTOP)):
        image.paste(Image.open(io.BytesIO(page.screenshot())), (SCALE * left, 0))
    return image


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as driver:
        run_tutorial(demo := Path(scratch, "demo"))
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE)
        for name, (report, last) in PICTURES.items():
            image = screenshot(browser, demo / report, last).quantize(128, Image.Quantize.FASTOCTREE)
            image.save(DOCS / "images" / f"{name}.png", optimize=True)
