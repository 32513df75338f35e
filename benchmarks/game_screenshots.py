"""Takes a picture of each of the game's screens, on a desktop and on a phone.

    python benchmarks/game_screenshots.py FOLDER

Simulated players go first, so that there are past players. docs/images has four of the results.
"""

import asyncio
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image
from playwright.sync_api import Page

sys.path.insert(0, str(Path(__file__).parent.parent))
from tests.bt_jax.game import harness
from tests.bt_jax.game.harness import drag, press, shown_words

STUDY = """
rounds = 1
seconds = 20
questionnaire_url = "https://survey.invalid/?player={player}"
completion_url = "https://prolific.invalid/complete"
checks = [{round = 1, word = "trust"}]
"""
PHONE_STRIP = ("tutorial2", "lobby", "turn", "result")


async def simulate(server: harness.Server, felt: dict) -> None:
    generators = np.random.default_rng(0).spawn(70)
    await asyncio.gather(*(harness.SimulatedPlayer(felt, rng).play(server) for rng in generators))
    await harness.SimulatedPlayer(felt, generators[0]).play(server)


def play(pages: dict[str, Page], felt: dict, out: Path) -> None:
    def shoot(name: str, ready: str) -> None:
        for device, page in pages.items():
            page.locator(ready).first.wait_for()
            path = out / f"{device}-{name}.png"
            page.screenshot(path=path, animations="disabled", full_page=True)

    def press_all(action: str) -> None:
        for device, page in pages.items():
            press(page, action, device == "phone")

    shoot("consent", ".consent")
    for page, name in zip(pages.values(), ("Mika", "Noor"), strict=True):
        page.fill("#nickname", name)
    press_all("agree")
    for step in range(1, 5):
        for device, page in pages.items() if step == 2 else ():
            drag(page, ["serenity", "joy", "amazement"], device == "phone")
        shoot(f"tutorial{step}", ".tutorial")
        press_all("next" if step < 4 else "start")
    press(pages["desktop"], "live")
    pages["phone"].get_by_text("Mika is waiting").wait_for()
    shoot("lobby", ".lobby")
    press(pages["phone"], "live")
    for position in range(5):
        for device, page in pages.items():
            words, truth = shown_words(page), felt[page.get_attribute(".stage img", "src")]
            first, second, third, fourth, *_ = sorted(words, key=truth.get, reverse=True)
            chosen = [first, third, second] if position % 2 else [first, second, fourth]
            drag(page, chosen if device == "phone" else [first, second, third], device == "phone")
        if position == 2:
            shoot("turn", ".rank:not(:empty)")
        press_all("done")
        if position == 2:
            shoot("result", ".result")
        for page in pages.values():  # A live round moves on by itself.
            page.locator(".result").wait_for(state="detached")
    shoot("check", ".instruction")
    press_all("none_fits")
    shoot("summary", ".summary")
    press_all("continue")
    shoot("done", ".done")


def main(out: Path) -> None:
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as name:
        images = Path(name, "images")
        harness.draw_images(images, 14)
        felt = harness.by_picture(harness.plant_emotions(images))
        with harness.serving(images, Path(name, "study.db"), STUDY) as server:
            asyncio.run(simulate(server, felt))
            with harness.chromium() as browser:
                devices = {"desktop": harness.DESKTOP, "phone": harness.PHONE}
                contexts = {key: browser.new_context(**each) for key, each in devices.items()}
                for device, context in contexts.items():
                    live = harness.open_page(context, server.live_url)
                    live.locator(".degrees li").first.wait_for()
                    live.screenshot(path=out / f"{device}-live.png")
                    live.close()
                pages = {key: harness.open_page(each, server.url) for key, each in contexts.items()}
                play(pages, felt, out)
    phones = [np.asarray(Image.open(out / f"phone-{name}.png")) for name in PHONE_STRIP]
    framed = [np.pad(each[:740, :, :3], ((8,), (8,), (0,)), constant_values=70) for each in phones]
    Image.fromarray(np.hstack(framed)).save(out / "phones.png")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
