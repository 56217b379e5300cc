"""Make every picture of the README and the docs, in docs/images. It needs no display."""

import tempfile
from pathlib import Path

import numpy as np
from PySide6.QtCore import QSettings
from PySide6.QtGui import QImage
from PySide6.QtTest import QTest

from preddbg.analysis.summaries.story import Subject
from preddbg.capture.figure import Theme
from preddbg.debugger.debugger import Debugger
from preddbg.ui.figure import export
from preddbg.ui.figure.headless import start_qt
from preddbg.ui.figure.material import Material
from preddbg.ui.figure.scene import Scene
from preddbg.ui.panels.db_memory.panel import DbMemoryPanel
from preddbg.ui.panels.levels.panel import LevelsPanel
from preddbg.ui.theme import Mode
from preddbg.ui.window import Window

ROOT = Path(__file__).parents[1]
IMAGES = ROOT / "docs" / "images"


def sample(name: str) -> Debugger:
    return Debugger.open(ROOT / "sample_captures" / name)


def save(name: str, image: QImage) -> None:
    """Save in 256 colours: the commonest few, then the commonest of each group of like ones."""
    image = image.convertToFormat(QImage.Format.Format_RGB32)
    colours, counts = np.unique(np.frombuffer(image.constBits(), np.uint32), return_counts=True)
    colours = colours[np.argsort(-counts)]
    firsts = np.sort(np.unique(colours & 0xF0F0F0, return_index=True)[1])
    palette = list(dict.fromkeys([*colours[:32].tolist(), *colours[firsts].tolist()]))[:256]
    if not image.convertToFormat(QImage.Format.Format_Indexed8, palette).save(str(IMAGES / name)):
        raise SystemExit(f"{name} cannot be written")


def settle(window: Window) -> None:
    QTest.qWait(50)
    while not window.session.findings_ready or window.workspace.filling.is_busy:
        QTest.qWait(10)


def picture_window(name: str, debugger: Debugger, draw: int, tab: str) -> None:
    """The window with a breakpoint on a draw, after running to it."""
    window = Window()
    window.set_theme(Mode.DARK)
    window.resize(1600, 960)
    window.show()
    window.session.show(debugger)
    window.notice.hide()
    settle(window)
    window.reset_layout()
    window.commands[f"show_{tab}"].trigger()
    settle(window)
    debugger.go_to_draw(draw)
    window.commands["breakpoint"].trigger()
    debugger.go_to_step(len(debugger.trace.steps) - 1)
    window.commands["run_back"].trigger()
    if len(debugger.trace.steps) > 1000:
        window.panel(LevelsPanel).view.show_steps(range(debugger.step - 135, debugger.step + 90))
    settle(window)
    window.panel(DbMemoryPanel).area.heat.finish()
    save(name, window.grab().toImage())
    window.hide()


def picture_figure(name: str, debugger: Debugger, subject: Subject | None = None) -> None:
    material = Material(debugger, Window)
    save(name, export.image_of(Scene(material, material.automatic(subject, Theme.LIGHT)), 1))


def main() -> None:
    IMAGES.mkdir(exist_ok=True)
    start_qt()
    frames = sample("recorded-frames.pdcap")
    picture_window("frame.png", frames, frames.draws("skipped")[20].number, "predicates")
    occlusion = sample("occlusion-query.pdcap")
    picture_window("window.png", occlusion, occlusion.draws("skipped")[0].number, "packets")
    lists = sample("command_lists.cpp")
    picture_window("script.png", lists, lists.draws("skipped")[-1].number, "source")
    picture_figure("figure.png", sample("occlusion_culling.cpp"))
    fill = sample("predicated-fill.pdcap")
    draw = fill.draws("skipped")[0]
    picture_figure("fill-symptom.png", fill, Subject(draw.step, draw.number - 1))
    cause = next(step for step in draw.explain().steps if fill.packet(step).name == "DMA_DATA")
    picture_figure("fill-cause.png", fill, Subject(cause))
    fill.fixes.apply(fill.fixes.prove_all(["PRED-ON-WRITE"]))
    picture_figure("fill-fixed.png", fill, Subject(draw.step, draw.number - 1))


if __name__ == "__main__":
    # The pictures show the default layout, and leave the user's own settings alone.
    with tempfile.TemporaryDirectory() as folder:
        QSettings.setDefaultFormat(QSettings.Format.IniFormat)
        QSettings.setPath(QSettings.Format.IniFormat, QSettings.Scope.UserScope, folder)
        main()
