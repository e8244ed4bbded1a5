"""Take the picture of the demo's report, `docs/report.png`. It needs Chromium."""

import contextlib
import io
import shutil
import tempfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

import vedette
from vedette.demo.scenario import write_scenario

PICTURE = Path(__file__).absolute().with_name("report.png")

with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
    vedette.write_report(vedette.scan(write_scenario(Path("vedette-demo"))), "report.html")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1200, "height": 1010}, device_scale_factor=1.5)
        page.goto(Path("report.html").absolute().as_uri())
        shot = Image.open(io.BytesIO(page.screenshot()))
shot.convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE).save(
    PICTURE, optimize=True
)
