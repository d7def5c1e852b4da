"""Takes the docs' screenshots of the report, with chromium: `python docs/report_pictures.py`."""

import base64
import io
import re
import shutil
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image
from selenium import webdriver

import admixk

DOCS = Path(__file__).resolve().parent
WIDTH = 760
GUTTER = 24
# Where the PCA starts, and where the fit ends.
EDGES = """
const top = (id) => document.getElementById(id).closest("section").offsetTop;
return [top("pca"), top("fst")];
"""


def photograph(browser: webdriver.Chrome, page: Path, name: str) -> None:
    """The answer and the bars on the left, and the PCA and the fit on the right."""
    browser.get(page.resolve().as_uri())
    middle, end = browser.execute_script(EDGES)
    clip = {"x": 0, "y": 0, "width": WIDTH, "height": end, "scale": 1}
    shot = browser.execute_cdp_cmd("Page.captureScreenshot", {"captureBeyondViewport": True, "clip": clip})
    whole = Image.open(io.BytesIO(base64.b64decode(shot["data"])))
    left, right = whole.crop((0, 0, WIDTH, middle)), whole.crop((0, middle, WIDTH, end))
    right.thumbnail(left.size, Image.Resampling.LANCZOS)
    picture = Image.new("RGB", (WIDTH + GUTTER + right.width, middle), "white")
    picture.paste(left)
    picture.paste(right, (WIDTH + GUTTER, 0))
    picture.save(DOCS / "figures" / name, optimize=True)


options = webdriver.ChromeOptions()
options.binary_location = shutil.which("chromium")
for argument in ("headless=new", "no-sandbox", "hide-scrollbars", "disable-background-networking"):
    options.add_argument(f"--{argument}")
options.add_argument(f"--window-size={WIDTH},1000")
service = webdriver.ChromeService(shutil.which("chromedriver"))

with TemporaryDirectory() as scratch, chdir(scratch), webdriver.Chrome(options, service) as browser:
    # The tutorial's first example writes its files.
    exec(re.search(r"```python\n(.*?)```", (DOCS / "tutorial.md").read_text("utf-8"), re.DOTALL)[1])
    voles = admixk.read("voles.bed", samples="sites.csv")
    admixk.sweep(admixk.qc(voles, max_individual_missing=0.5, max_locus_missing=0.1), out="result")
    photograph(browser, Path("result/report.html"), "report.png")
