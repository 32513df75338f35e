"""Dispatches `PROGRAM COMMAND ARG... --flag=value` to one module a command.

A command's module has a docstring, which is its help, and two functions:

    def define_flags(flag_values: flags.FlagValues) -> None
    def run(flag_values: flags.FlagValues, arguments: list[str]) -> int  # the exit status

It imports JAX and other heavy libraries inside `run`, after checking its arguments, so that help
and usage errors are instant. If it sets `PARSES_OTHER_FLAGS`, flags that it did not define reach it
among its arguments.
"""

import contextlib
import importlib
import sys
import textwrap
import warnings
from collections.abc import Iterator, Mapping, Sequence
from types import ModuleType
from typing import Any

from absl import flags

from _affect_jax import __version__
from _affect_jax.errors import DataWarning, InputError
from _affect_jax.running.arguments import with_flag_files, with_wildcards_expanded

EXIT_BAD_INPUT = 1
EXIT_USAGE = 2
EXIT_INTERRUPTED = 130
_HELP_FLAGS = {"-h", "-help", "--help", "--helpfull"}


class UsageError(Exception):
    """The command line itself is wrong."""


def dispatch(package: str, commands: Mapping[str, str], argv: Sequence[str] | None = None) -> int:
    """Runs `package.commands.COMMAND`, and returns its exit status.

    Args:
        package: The program's name.
        commands: A one-line summary for each command.
        argv: The arguments after the program's name; the process's own by default.
    """
    name, *rest = list(sys.argv[1:] if argv is None else argv) or [""]
    if name in _HELP_FLAGS:
        print(_program_help(package, commands))
        return 0
    if name == "--version":
        print(package, __version__)
        return 0
    if name not in commands:
        problem = f"unknown command {name!r}" if name else "no command given"
        print(f"{package}: {problem}\n\n{_program_help(package, commands)}", file=sys.stderr)
        return EXIT_USAGE

    program = f"{package} {name}"
    try:
        with _printing_warnings(program):
            return _run(program, importlib.import_module(f"{package}.commands.{name}"), rest)
    except (UsageError, flags.Error) as error:
        print(f"{program}: {error}\nSee `{program} --help`.", file=sys.stderr)
        return EXIT_USAGE
    except InputError as error:
        print(f"{program}: {error}", file=sys.stderr)
        return EXIT_BAD_INPUT
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        print(f"{program}: {place}{error.strerror or error}", file=sys.stderr)
        return EXIT_BAD_INPUT
    except KeyboardInterrupt:
        print(f"{program}: interrupted", file=sys.stderr)
        return EXIT_INTERRUPTED


@contextlib.contextmanager
def _printing_warnings(program: str) -> Iterator[None]:
    """Shows each `DataWarning` as one plain line."""
    show_as_usual = warnings.showwarning

    def show(message: Warning | str, category: type[Warning], *place: Any, **more: Any) -> None:
        if issubclass(category, DataWarning):
            print(f"{program}: {message}", file=sys.stderr)
        else:
            show_as_usual(message, category, *place, **more)

    with warnings.catch_warnings(action="always", category=DataWarning):
        warnings.showwarning = show
        yield


def _run(program: str, command: ModuleType, arguments: list[str]) -> int:
    flag_values = flags.FlagValues()
    command.define_flags(flag_values)
    if _HELP_FLAGS.intersection(arguments):
        print(_command_help(command, flag_values))
        return 0
    known_only = getattr(command, "PARSES_OTHER_FLAGS", False)
    _, *others = flag_values([program, *with_flag_files(arguments)], known_only)
    status: int = command.run(flag_values, list(with_wildcards_expanded(others)))
    return status


def _program_help(package: str, commands: Mapping[str, str]) -> str:
    rows = "\n".join(f"  {name:<10} {summary}" for name, summary in commands.items())
    return f"Usage: {package} COMMAND ...\n\n{rows}\n\nSee `{package} COMMAND --help`."


def _command_help(command: ModuleType, flag_values: flags.FlagValues) -> str:
    lines = [str(command.__doc__).strip(), "", "Flags:"]
    for name in flag_values:
        flag = flag_values[name]
        default = "" if flag.default in (None, False, "", []) else f" Default: {flag.default}."
        help_text = str(flag.help).split(";\n")[0]  # absl appends a remark to repeatable flags.
        lines += [f"  --{name}", textwrap.indent(textwrap.fill(help_text + default, 88), " " * 6)]
    lines += ["  --flagfile", "      Read more flags from this file, one a line."]
    return "\n".join(lines)
