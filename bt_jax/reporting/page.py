"""Packs the report's markup, styles, scripts and data into one file."""

import base64
import hashlib
import json
import string
from collections.abc import Mapping
from importlib import resources
from typing import Any

from _affect_jax.files import StrPath, atomic_output


def write_page(path: StrPath, data: Mapping[str, Any]) -> None:
    """Writes the page. Users' text is only ever data, which the scripts insert as text."""
    static = resources.files(__package__) / "static"
    template, style, charts, sections = (
        (static / name).read_text(encoding="utf-8")
        for name in ("report.html", "report.css", "charts.js", "report.js")
    )
    script = charts + sections
    html = string.Template(template).substitute(
        style=style,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        # Without "<", no text can close the element that holds the data.
        data=json.dumps(data, separators=(",", ":"), allow_nan=False).replace("<", r"\u003c"),
    )
    with atomic_output(path) as temporary:
        temporary.write_text(html, encoding="utf-8", newline="\n")
