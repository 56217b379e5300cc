"""What the window shows while no capture is open: ways to open one, and the samples."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QAction, QShowEvent
from PySide6.QtWidgets import (
    QApplication,
    QGridLayout,
    QHBoxLayout,
    QLabel,
    QPushButton,
    QScrollArea,
    QSizePolicy,
    QVBoxLayout,
    QWidget,
)

from preddbg.formats.samples import samples
from preddbg.ui.files import Frame, and_more
from preddbg.ui.linked_text import plain_label, plain_tip
from preddbg.ui.theme import ui_font

_COLUMNS = 4
_BUTTONS = {
    "open": "Open…",
    "open_folder": "Open a folder…",
    "record": "Record…",
    "paste": "Paste",
    "new_script": "New script",
}


class Card(QPushButton):
    def __init__(self, title: str, about: str) -> None:
        super().__init__()
        self.setAccessibleName(title)
        self.setAutoDefault(True)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        policy = QSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        policy.setHeightForWidth(True)
        self.setSizePolicy(policy)
        heading, text = plain_label(title), plain_label(about, muted=True)
        heading.setFont(ui_font(bold=True))
        self._layout = QVBoxLayout(self)
        self._layout.setContentsMargins(12, 9, 12, 9)
        self._layout.setSpacing(3)
        for label in (heading, text):
            label.setWordWrap(True)
            label.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
            self._layout.addWidget(label)
        self._layout.addStretch()

    def sizeHint(self) -> QSize:
        return self._layout.sizeHint()


class StartPage(QScrollArea):
    """It is filled when first shown, since a window that opens a file never shows it."""

    def __init__(
        self,
        actions: Mapping[str, QAction],
        recent: Callable[[], Sequence[Frame]],
        open_paths: Callable[..., object],
    ) -> None:
        super().__init__()
        self._actions = actions
        self._recent = recent
        self._open = open_paths
        self.cards: dict[str, Card] = {}  # by the file's name
        self.setWidgetResizable(True)

    def showEvent(self, event: QShowEvent) -> None:
        if not self.cards:
            self._fill()
        super().showEvent(event)

    def _fill(self) -> None:
        column = QWidget()
        column.setMaximumWidth(1240)
        layout = QVBoxLayout(column)
        layout.setSpacing(8)
        layout.addLayout(self._header())
        recent = [
            (and_more(paths[0].name, paths), paths[0].parent.name, paths)
            for paths in self._recent()[:_COLUMNS]
        ]
        shown = [(sample.title, sample.about, (sample.path,)) for sample in samples()]
        for heading, entries in (
            ("Recent", recent),
            (
                "Samples: captures from Radeon drivers",
                [each for each in shown if each[2][0].suffix != ".cpp"],
            ),
            ("Samples: Xbox D3D11.X scripts", [each for each in shown if each[2][0].suffix == ".cpp"]),
        ):
            if entries:
                layout.addSpacing(10)
                layout.addWidget(plain_label(heading, muted=True))
                layout.addLayout(self._grid(entries))
        layout.addStretch()
        page = QWidget()
        around = QHBoxLayout(page)
        around.setContentsMargins(24, 18, 24, 12)
        around.addWidget(column)
        self.setWidget(page)

    def _header(self) -> QHBoxLayout:
        icon, title = QLabel(), plain_label("Why was that draw skipped?")
        icon.setPixmap(QApplication.windowIcon().pixmap(QSize(52, 52), self.devicePixelRatio()))
        title.setFont(ui_font(1.7, bold=True))
        words = QVBoxLayout()
        words.setSpacing(2)
        words.addWidget(title)
        words.addWidget(plain_label("Open, drop or paste a PM4 dump or your D3D11.X calls.", muted=True))
        header = QHBoxLayout()
        header.addWidget(icon)
        header.addSpacing(6)
        header.addLayout(words, 1)
        for name, text in _BUTTONS.items():
            if name in self._actions:
                button = QPushButton(text)
                button.setAutoDefault(True)
                button.clicked.connect(self._actions[name].trigger)
                header.addWidget(button)
        return header

    def _grid(self, entries: Sequence[tuple[str, str, Frame]]) -> QGridLayout:
        grid = QGridLayout()
        for number, (title, about, paths) in enumerate(entries):
            card = self.cards[paths[0].name] = Card(title, about)
            card.setToolTip(plain_tip("\n".join(path.name for path in paths)))
            card.clicked.connect(partial(self._clicked, paths))
            grid.addWidget(card, *divmod(number, _COLUMNS))
        for column in range(_COLUMNS):
            grid.setColumnStretch(column, 1)
        return grid

    def _clicked(self, paths: Frame, _checked: bool = False) -> None:
        self._open(*paths)
