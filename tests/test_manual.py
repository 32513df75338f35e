"""Checks the manual as text: its links, its tables, and the flags and files that it names."""

import functools
import importlib
import re
from pathlib import Path

import pytest
from absl import flags

from bt_jax.__main__ import COMMANDS as BT_COMMANDS
from easal_jax.__main__ import COMMANDS as EASAL_COMMANDS

ROOT = Path(__file__).parents[1]
DOCS = sorted((ROOT / "docs").rglob("*.md"))
PAGES = [ROOT / "README.md", ROOT / "data/README.md", *DOCS]
PROGRAMS = {"bt_jax": BT_COMMANDS, "easal_jax": EASAL_COMMANDS}
CODE_BLOCK = re.compile(r"^ *```.*?^ *```", re.DOTALL | re.MULTILINE)
OTHER_FLAGS = {"version", "partition"}  # The programs' own, and Slurm's.
FLAG = re.compile(r"(?<![\w-])--([a-z][\w-]*)")


def text(page):
    return page.read_text(encoding="utf-8")


def prose(page):
    return CODE_BLOCK.sub("", text(page))


def anchors(page):
    """The names that GitHub gives to the page's headings."""
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    """Yields the file and the anchor of each link or picture within the repository."""
    for target in re.findall(r'(?:\]\(|src=")([^)"\s]+)', prose(page)):
        if "://" not in target:
            file, _, anchor = target.partition("#")
            yield (page.parent / file).resolve() if file else page, anchor


@functools.cache
def flags_of(program, command):
    defined = flags.FlagValues()
    importlib.import_module(f"{program}.commands.{command}").define_flags(defined)
    negated = [f"no{name}" for name in defined if defined[name].boolean]
    return {*defined, *negated, "flagfile", "help"}


@functools.cache
def all_flags():
    """Those of our commands, and those that our scripts take or pass on."""
    scripts = [*(ROOT / "benchmarks").glob("*.py"), *(ROOT / "launch").iterdir()]
    of_scripts = [FLAG.findall(text(script)) for script in scripts]
    of_commands = [flags_of(program, name) for program in PROGRAMS for name in PROGRAMS[program]]
    return OTHER_FLAGS.union(*of_scripts, *of_commands)


def broken_links(page):
    for file, anchor in links(page):
        if not file.exists() or (anchor and anchor not in anchors(file)):
            yield f"{file.name}#{anchor}"


def wide_tables(page):
    for rule in re.findall(r"^ *\|[ :|-]+\|$", prose(page), re.MULTILINE):
        if (columns := rule.count("|") - 1) > 6:
            yield f"{columns} columns"


def flags_that_a_command_lacks(page):
    joined = text(page).replace("\\\n", "")
    for program, command, rest in re.findall(r"\b(bt_jax|easal_jax) ([a-z]+) ([^`#\n]*)", joined):
        if command in PROGRAMS[program]:
            for name in set(FLAG.findall(rest)) - flags_of(program, command):
                yield f"{program} {command} --{name}"


def flags_that_nothing_has(page):
    for code in re.findall(r"`(--[^`]+)`", prose(page)):
        yield from set(FLAG.findall(code)) - all_flags()


def missing_source_files(page):
    folders = "|".join([*PROGRAMS, "_affect_jax", "benchmarks", "configs", "launch", "tests"])
    for name in re.findall(rf"(?<![\w/])(?:{folders})/[a-z\d_/]+\.\w+", text(page)):
        if not (ROOT / name).exists():
            yield name


@pytest.mark.parametrize(
    "find",
    [
        broken_links,
        wide_tables,
        flags_that_a_command_lacks,
        flags_that_nothing_has,
        missing_source_files,
    ],
)
def test_no_page_has(find):
    assert [f"{page.relative_to(ROOT)}: {fault}" for page in PAGES for fault in find(page)] == []


def test_the_index_lists_every_page():
    index = ROOT / "docs/README.md"
    assert set(DOCS) - {file for file, _ in links(index)} == {index}


@pytest.mark.parametrize(("section", "package"), [(1, "easal_jax"), (2, "bt_jax")])
def test_the_papers_page_names_real_files(section, package):
    part = text(ROOT / "docs/papers.md").split("\n## ")[section]
    names = re.findall(r"`([\w/]+(?:\.py|/))`", part)
    assert names
    assert [n for n in names if not (ROOT / package / n).exists() and not (ROOT / n).exists()] == []
