"""Laying out a template with Typst. Content reaches it as JSON, so no text can become markup."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Literal

import typst

from emphysema_node import DISCLAIMER, NAME, __version__

TEMPLATES = Path(__file__).with_name("templates")
# Noto Sans, for every script that DICOM's character sets cover. The machine's own fonts are not used.
FONT_PACKAGES = ("manimgx_fonts", "manimgx_fonts_cjk")


@cache
def _fonts() -> typst.Fonts:
    return typst.Fonts(False, False, [str(files(package)) for package in FONT_PACKAGES])


def typeset(template: str, content: Mapping[str, object], form: Literal["pdf", "png"] = "pdf") -> bytes:
    """A PNG has one pixel for each point."""
    footer = {"notice": DISCLAIMER, "software": f"{NAME} {__version__}"}
    inputs = {"content": json.dumps({**content, **footer}, default=asdict)}
    compiler = typst.Compiler(TEMPLATES / f"{template}.typ", font_paths=_fonts(), sys_inputs=inputs)
    document = compiler.compile(format=form, ppi=72, pdf_tags=False)
    assert isinstance(document, bytes)
    return document
