"""Remakes the screenshots in docs/images from the tutorial's own commands. It needs Chromium."""

import contextlib
import re
import shlex
import subprocess
import tempfile
from pathlib import Path

from PIL import Image

DOCS = Path(__file__).resolve().parent
# For each picture: its report, and the parts of that page that it shows.
PICTURES = {
    "log-finding": ("storm/report.html", "header, section:first-of-type"),
    "shift-report": ("summer/report.html", "header, section:first-of-type"),
    "lake-incident": ("monitor/report.html", "section:first-of-type"),
}
WIDTH, MARGIN = 1000, 12


def run_tutorial() -> None:
    subprocess.run(["dredist", "demo"], check=True)
    for line in re.findall(
        r"^dredist (?:outliers|shift) .* --out .*", (DOCS / "tutorial.md").read_text(), re.M
    ):
        subprocess.run(shlex.split(line), cwd="dredist-demo", check=True)


def screenshot(report: Path, parts: str) -> Image.Image:
    style = f"<style>main > :not({parts}) {{display: none}}</style>"
    page, shot = Path("page.html").resolve(), Path("shot.png").resolve()
    page.write_text(report.read_text() + style)
    options = ["--headless", "--no-sandbox", "--hide-scrollbars", f"--window-size={WIDTH},2000"]
    subprocess.run(["chromium", *options, f"--screenshot={shot}", page.as_uri()], check=True)
    image = Image.open(shot).convert("RGB")
    white = [y for y in range(image.height) if image.getpixel((WIDTH // 2, y)) == (255, 255, 255)]
    return image.crop((0, white[0] - MARGIN, WIDTH, white[-1] + MARGIN))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        run_tutorial()
        for name, (report, parts) in PICTURES.items():
            image = screenshot(Path("dredist-demo", report), parts)
            image.quantize(128).save(DOCS / "images" / f"{name}.png", optimize=True)
