"""The dashboard's time for a frame at 64 channels, and its picture for the docs."""

import sys
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image, ImageOps

from benchmarks.browser import SCREEN, chromium
from benchmarks.launch import ROOT
from benchmarks.report import table
from natgrad_cli.demo.live import streaming
from natgrad_cli.demo.scenes import live_scenes
from natgrad_service.server import Server
from natgrad_service.settings import Settings

CHANNELS = 64
SETTLE_MS, MEASURE_MS = 12_000, 8000
# All panels are in sight.
TALL = {"width": 2560, "height": 1440}
FRAME_TIMES = """async (ms) => {
    const times = [await new Promise(requestAnimationFrame)];
    while (times.at(-1) - times[0] < ms) times.push(await new Promise(requestAnimationFrame));
    return times;
}"""


class Wide:
    title = f"{CHANNELS} channels"

    def __init__(self, rate):
        self.pace = rate
        self.settings = {
            "kind": "ica",
            "channels": CHANNELS,
            "sample_rate": rate,
            "clean": {"components": [0]},
        }
        self._random = np.random.default_rng(0)
        self._mixing = self._random.normal(size=(CHANNELS, CHANNELS))

    def rows(self, count):
        return (self._random.laplace(size=(count, CHANNELS)) @ self._mixing).astype(np.float32)


@contextmanager
def showing(scenes, viewport):
    with (
        TemporaryDirectory() as folder,
        streaming(Server(Settings(data_dir=Path(folder))), scenes) as url,
        chromium() as browser,
    ):
        page = browser.new_page(viewport=viewport)
        page.goto(url)
        yield page


def frame_times(rate, viewport):
    """Milliseconds of the page's thread for a frame, by its CPU clock, and the intervals between frames."""
    with showing({"wide": Wide(rate)}, viewport) as page:
        page.wait_for_timeout(SETTLE_MS)
        session = page.context.new_cdp_session(page)
        session.send("Performance.enable", {"timeDomain": "threadTicks"})

        def busy():
            metrics = session.send("Performance.getMetrics")["metrics"]
            return next(metric["value"] for metric in metrics if metric["name"] == "TaskDuration")

        before = busy()
        intervals = np.diff(page.evaluate(FRAME_TIMES, MEASURE_MS))
        times = 1000 * (busy() - before) / len(intervals), *np.percentile(intervals, [50, 95])
    return f"{rate:,}", "{width} × {height}".format(**viewport), *(f"{ms:.1f} ms" for ms in times)


def picture():
    with showing(live_scenes(np.random.default_rng(0)), SCREEN) as page:
        # The second change puts the blinks back at the front.
        for change in range(2):
            page.wait_for_timeout(18_000)
            page.get_by_role("button", name="Change the mixing").click()
            page.get_by_text("change detected").nth(change).wait_for()
        page.wait_for_timeout(6000)
        cards = page.locator(".component")
        shares = [float(card.get_attribute("title").split("%")[0]) for card in cards.all()]
        cards.nth(int(np.argmax(shares))).click()
        page.wait_for_timeout(4000)
        image = Image.open(BytesIO(page.screenshot())).convert("RGB")
    # Six bits a colour look the same, in a smaller file.
    ImageOps.posterize(image, 6).save(ROOT / "docs/images/dashboard.png", optimize=True)


if __name__ == "__main__":
    if sys.argv[1:] == ["picture"]:
        picture()
    else:
        header = ["Rows a second", "Window", "CPU for a frame", "Interval, median", "95th percentile"]
        cases = [(500, SCREEN), (2000, SCREEN), (500, TALL)]
        table(f"Dashboard at {CHANNELS} channels", header, (frame_times(*case) for case in cases))
