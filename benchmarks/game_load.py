"""Many simulated players at once against one `bt_jax serve`, on loopback.

    python benchmarks/game_load.py [PLAYERS=500] [SECONDS_AN_IMAGE=4] [ROUNDS=2] [IMAGES=100]

All players connect, and start at the same moment. Half ask for a live opponent. Each downloads
every image, and moves on from a result at once. The players, the server and its live fit share the
machine, and an acknowledgement's time is taken by the player, so it includes their own delays.
"""

import asyncio
import gc
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

from bt_jax.game import database

sys.path.insert(0, str(Path(__file__).parent.parent))
from tests.bt_jax.game import harness
from tests.bt_jax.game.harness import Server, SimulatedPlayer


async def play(server: Server, players: list[SimulatedPlayer]) -> float:
    """Returns the seconds from the common start to the last player's end."""
    start = asyncio.Barrier(len(players) + 1)
    async with asyncio.timeout(600), asyncio.TaskGroup() as group:
        for player in players:
            group.create_task(player.play(server, start))
        await start.wait()
        began = time.perf_counter()
    return time.perf_counter() - began


def main(count: float = 500, pause: float = 4, rounds: float = 2, images: float = 100) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        harness.draw_images(folder / "images", int(images))
        emotions = harness.plant_emotions(folder / "images")
        felt = harness.by_picture(emotions)
        players = [
            SimulatedPlayer(felt, rng, pause, live_share=0.5, downloads=True)
            for rng in np.random.default_rng(1).spawn(int(count))
        ]
        gc.disable()  # The players' own pauses would be charged to the server.
        study = f"rounds = {int(rounds)}"
        with harness.serving(folder / "images", folder / "study.db", study) as server:
            seconds = asyncio.run(play(server, players))
            server.process.kill()
        with database.open_database(server.db) as connection:
            stored = [(t.id, t.chosen, t.opponent) for t in database.read_trials(connection)]
        fit = [sys.executable, "-m", "bt_jax", "fit", server.db, f"--out={folder / 'fit.csv'}"]
        subprocess.run(fit, check=True, stdout=subprocess.DEVNULL)
        result = pl.read_csv(folder / "fit.csv")

    acknowledged = {turn: chosen for each in players for turn, chosen in each.acknowledged.items()}
    chosen_by_turn = {turn: chosen for turn, chosen, _ in stored}
    lost = sum(chosen_by_turn.get(turn) != chosen for turn, chosen in acknowledged.items())
    latencies = 1000 * np.concatenate([each.latencies for each in players])
    median, p99, most = np.percentile(latencies, [50, 99, 100])
    truth = {path.name: words for path, words in emotions.items()}
    planted = pl.Series([truth[image][word] for image, word in result["image", "word"].rows()])
    by_image = (
        result.with_columns(planted=planted)
        .group_by("image")
        .agg(rho=pl.corr("score", "planted", method="spearman"), trials=pl.first("trials"))
    )
    rho = by_image["rho"].to_numpy()
    opponents = pl.Series([opponent for *_, opponent in stored]).value_counts(sort=True).rows()
    print(f"{len(players)} players, {len(latencies):,} answers in {seconds:.0f} s: {opponents}")
    print(f"Acknowledged in: median {median:.1f} ms, 99% {p99:.1f} ms, longest {most:.1f} ms")
    print(f"Within 100 ms: {np.mean(latencies <= 100):.2%}")
    print(
        f"After kill -9: {lost} lost, {len(stored) - len(acknowledged)} stored and not acknowledged"
    )
    print(f"Trials an image: {by_image['trials'].min()} to {by_image['trials'].max()}")
    print(f"Spearman with the planted emotions: mean {rho.mean():.3f}, least {rho.min():.3f}")


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))
