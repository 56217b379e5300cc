"""Make figures, and read them back."""

import re
import shutil
import subprocess
from xml.etree import ElementTree

import pytest

from preddbg.analysis.summaries.story import Subject
from preddbg.capture.figure import Theme
from preddbg.debugger.debugger import Debugger
from preddbg.ui.figure.material import Material
from preddbg.ui.window import Window

SCRIPT = """// @buffer pQuery size=256 zeroed
pCtx->WriteQuery(D3D11_QUERY_OCCLUSION, 0, 0, pQuery, 0, 256);
pCtx->Draw(36, 0); // @samples 0,0,120,0
pCtx->WriteQuery(D3D11_QUERY_OCCLUSION, 0, 0, pQuery, 8, 256);
pCtx->SetPredicationFromQuery(D3D11_QUERY_OCCLUSION, pQuery, 0,
    D3D11X_SET_PREDICATION_FROM_QUERY_SKIP_IF_VISIBLE |
    D3D11X_SET_PREDICATION_FROM_QUERY_HINT_WAIT_IF_PENDING);
pCtx->Draw(900, 0);
"""


def figure_of(debugger, draw=None, notes=()):
    """The material, and the automatic figure of a draw or of the most telling thing."""
    material = Material(debugger, Window)
    subject = None if draw is None else Subject(debugger.draw(draw).step, draw - 1)
    return material, material.automatic(subject, Theme.LIGHT, notes)


def script():
    return Debugger.from_text(SCRIPT, "cull.cpp")


def text_in(path):
    """The searchable text of an SVG or a PDF, with single spaces."""
    if path.suffix == ".svg":
        text = " ".join(each.text or "" for each in ElementTree.parse(path).iterfind(".//{*}text"))
    elif shutil.which("pdftotext"):
        done = subprocess.run(
            ["pdftotext", "-raw", "-enc", "UTF-8", path, "-"], capture_output=True, check=True
        )
        assert not done.stderr, "poppler finds the file malformed"
        text = done.stdout.decode()
    else:
        pytest.skip("reading a PDF needs pdftotext, from poppler")
    return re.sub(r"\s+", " ", text)
