"""Usage: bt_jax serve IMAGE_DIR --db=FILE [--study=FILE.toml] [--port=8000]

Runs the AffectI game on a folder of images, until Ctrl-C. The same command resumes the study.
`bt_jax fit FILE` and `bt_jax export FILE` work while people play.
For a worked example, see docs/guides/game-collect.md.

It needs the game extra: pip install ".[game]"
"""

import gc
import importlib.util
from typing import TYPE_CHECKING

from absl import flags

from _affect_jax.errors import InputError, how_to_install
from _affect_jax.running.cli import UsageError

if TYPE_CHECKING:
    from bt_jax.game.opening import OpenStudy

_EXTRA = ("pydantic", "starlette", "uvicorn", "websockets")


def define_flags(flag_values: flags.FlagValues) -> None:
    texts = {
        "db": (None, "The study's SQLite file. It is created if it does not exist."),
        "study": (
            None,
            "A TOML file of consent text, words, rounds, checks, conditions and links. "
            "Without it, a study keeps the settings that it last had.",
        ),
        "host": ("127.0.0.1", "The address to listen on. 0.0.0.0 lets other machines in."),
        "public_url": (None, "The address that players use, behind a reverse proxy."),
    }
    for name, (default, help_text) in texts.items():
        flags.DEFINE_string(name, default, help_text, flag_values=flag_values)
    flags.DEFINE_integer(
        "port", 8000, "The port to listen on; 0 is any free one.", 0, 65535, flag_values=flag_values
    )


def run(flag_values: flags.FlagValues, arguments: list[str]) -> int:
    if len(arguments) != 1 or not flag_values.db:
        raise UsageError("give one folder of images, and --db=FILE")
    if missing := [name for name in _EXTRA if not importlib.util.find_spec(name)]:
        names = ", ".join(missing)
        raise InputError(f"needs the game extra ({names} not found): {how_to_install('game')}")
    from bt_jax.game.server import serve
    from bt_jax.game.study_file import read_study

    serve(
        arguments[0],
        flag_values.db,
        read_study(flag_values.study) if flag_values.study else None,
        host=flag_values.host,
        port=flag_values.port,
        public_url=flag_values.public_url,
        on_ready=_begin,
    )
    return 0


def _begin(link: str, opened: "OpenStudy") -> None:
    gc.freeze()  # A full collection of all that is loaded by now would stall every player.
    conditions = (f"{name} (mode {each.mode})" for name, each in opened.study.conditions.items())
    print(
        f"Images:     {len(opened.images):,}\n"
        f"Conditions: {', '.join(conditions)}\n"
        f"Players:    {link}\n"
        f"Live page:  {link}live#{opened.token}  (keep this link private)\n"
        "Ctrl-C stops the game.",
        flush=True,
    )
