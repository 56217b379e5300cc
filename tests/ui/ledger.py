"""The monkey's model of the user's work. Each edit carries a number of its own, so it can be looked for."""

import re

from preddbg.capture.inputs import WordEdit
from preddbg.debugger.disk import stamp_of
from preddbg.formats.native import read_native

BASE = 0x7000_0000  # an edit that has no text is at this address, plus four times its number
_TAG = re.compile(r"edit(\d+)x")


def tag(number):
    return f"edit{number}x"


def address(number):
    return BASE + 4 * number


def numbers_in_text(text):
    return set(map(int, _TAG.findall(text)))


def numbers_in_what_ifs(edits):
    return numbers_at(word.address for word in edits.of(WordEdit))


def numbers_in(capture):
    saved, source = capture.saved, capture.source
    texts = [note.text for note in saved.notes]
    texts += [mark.text or "" for figure in saved.figures for mark in figure.marks]
    if capture.is_script:
        texts.append(source.text if source.draft is None else source.draft)
    places = numbers_at(each.address for each in (*saved.breakpoints, *capture.attached))
    return numbers_in_text(" ".join(texts)) | numbers_in_what_ifs(saved.edits) | places


def numbers_at(addresses):
    return {(each - BASE) // 4 for each in addresses if BASE <= each < BASE + (1 << 24)}


class Ledger:
    """An edit that has been seen in the window or in a file must stay there, unless the user gives it up."""

    def __init__(self, folder):
        self.made = 0
        self.shown = set()
        self.pending = set()  # asked for, and waiting for their run
        self.given_up = set()
        self._folder = folder
        self._files = {}  # the stamp and the edits of each

    def new_number(self):
        self.made += 1
        return self.made

    def check_shown(self, capture):
        now = numbers_in(capture)
        assert not self.shown - now - self.given_up, "edits have gone from the window"
        self.shown = now

    def check_files(self):
        for path in self._folder.glob("[!.]*"):
            stamp, before = self._files.get(path, (None, set()))
            if stamp != stamp_of(path):
                is_capture = path.suffix == ".pdcap"
                now = numbers_in(read_native(path)) if is_capture else numbers_in_text(path.read_text())
                assert not before - now - self.given_up, f"edits have gone from {path.name}"
                self._files[path] = stamp_of(path), now

    def in_file(self, path):
        self.check_files()
        return self._files.get(path, (None, set()))[1]

    def unsaved(self):
        self.check_files()
        return self.shown.difference(*(numbers for _, numbers in self._files.values()))

    def check_left(self):
        """The capture is being closed, so all its edits must be in some file."""
        self.shown |= self.pending
        assert not self.unsaved() - self.given_up, "edits were closed without a save"
        self.shown, self.pending = set(), set()
