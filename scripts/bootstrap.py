"""Install what preddbg needs into .venv, then start it or its tests: bootstrap.py run|test [ARGS].

scripts/run, scripts/test and their .cmd twins call this. It writes only to standard error, so that the
output of a subcommand can be piped.
"""

import ctypes
import hashlib
import importlib.util
import os
import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")

INSTALL_COMMANDS = {
    "apt-get": [["apt-get", "update"], ["apt-get", "install", "-y", "--no-install-recommends"]],
    "dnf": [["dnf", "install", "-y"]],
    "pacman": [["pacman", "-S", "--needed", "--noconfirm"]],
}

# Packages are named for each manager, in the order above.
Packages = tuple[str, str, str]
FONT = ("fonts-dejavu-core", "dejavu-sans-fonts", "ttf-dejavu")
PDF_READER = ("poppler-utils", "poppler-utils", "poppler")  # the tests search exported figures with it
# The tests build the recorder's hook, and a fake GPU to run it on.
C_COMPILER = ("gcc", "gcc", "gcc")
C_HEADERS = {
    "/usr/include/stdio.h": ("libc6-dev", "glibc-devel", "glibc"),
    "/usr/include/libdrm/amdgpu_drm.h": ("libdrm-dev", "libdrm-devel", "libdrm"),
}
VENV_MODULE = ("python{}.{}-venv".format(*sys.version_info), "python3", "python")
QT_LIBRARIES = {
    "libGL.so.1": ("libgl1", "libglvnd-glx", "libglvnd"),
    "libEGL.so.1": ("libegl1", "libglvnd-egl", "libglvnd"),
    "libglib-2.0.so.0": ("libglib2.0-0", "glib2", "glib2"),
    "libfontconfig.so.1": ("libfontconfig1", "fontconfig", "fontconfig"),
    "libdbus-1.so.3": ("libdbus-1-3", "dbus-libs", "dbus"),
    "libxkbcommon.so.0": ("libxkbcommon0", "libxkbcommon", "libxkbcommon"),
    "libxkbcommon-x11.so.0": ("libxkbcommon-x11-0", "libxkbcommon-x11", "libxkbcommon-x11"),
    "libxcb-cursor.so.0": ("libxcb-cursor0", "xcb-util-cursor", "xcb-util-cursor"),
    "libxcb-icccm.so.4": ("libxcb-icccm4", "xcb-util-wm", "xcb-util-wm"),
    "libxcb-keysyms.so.1": ("libxcb-keysyms1", "xcb-util-keysyms", "xcb-util-keysyms"),
    "libxcb-shape.so.0": ("libxcb-shape0", "libxcb", "libxcb"),
    "libSM.so.6": ("libsm6", "libSM", "libsm"),
}


def say(message: str) -> None:
    print(f"preddbg: {message}", file=sys.stderr, flush=True)


def succeeds(*command: str | Path) -> bool:
    return subprocess.run(command, stdin=subprocess.DEVNULL, stdout=sys.stderr).returncode == 0


def can_load(library: str) -> bool:
    try:
        ctypes.CDLL(library)
    except OSError:
        return False
    return True


def has_font() -> bool:
    if shutil.which("fc-list"):
        return bool(subprocess.run(["fc-list"], capture_output=True).stdout)
    return any(Path("/usr/share/fonts").rglob("*.[ot]tf"))


def missing_qt_packages() -> list[Packages]:
    missing = [packages for library, packages in QT_LIBRARIES.items() if not can_load(library)]
    return missing if has_font() else [*missing, FONT]


def missing_test_packages() -> list[Packages]:
    programs = {"pdftotext": PDF_READER, "cc": C_COMPILER}
    return [
        *(packages for program, packages in programs.items() if not shutil.which(program)),
        *(packages for header, packages in C_HEADERS.items() if not Path(header).exists()),
    ]


def root_prefix() -> list[str] | None:
    """Return what runs a command as root with no password, or None if nothing does."""
    if os.geteuid() == 0:
        return []
    if shutil.which("sudo") and subprocess.run(["sudo", "-n", "true"], capture_output=True).returncode == 0:
        return ["sudo", "-n"]
    return None


def install_system_packages(missing: list[Packages]) -> None:
    """Install the packages where we have the right. Otherwise print the command that does."""
    manager = next(filter(shutil.which, INSTALL_COMMANDS), None)
    column = list(INSTALL_COMMANDS).index(manager) if manager else 0
    names = list(dict.fromkeys(packages[column] for packages in missing))
    if manager is None:
        say(f"install your system's equivalents of these Debian packages: {' '.join(names)}")
        return
    *refresh, install = INSTALL_COMMANDS[manager]
    prefix = root_prefix()
    if prefix is not None:
        say(f"installing {' '.join(names)}")
        for command in refresh:
            succeeds(*prefix, *command)  # one dead source fails this, yet the install may work
        if succeeds(*prefix, "env", "DEBIAN_FRONTEND=noninteractive", *install, *names):
            return
    commands = " && ".join(shlex.join(["sudo", *command]) for command in [*refresh, [*install, *names]])
    say(f"system packages are missing. Install them with:\n\n    {commands}\n")


def install_project(for_tests: bool) -> None:
    """Make .venv and install into it, unless that was done for this pyproject.toml in this folder."""
    digest = hashlib.sha256(os.fsencode(ROOT) + (ROOT / "pyproject.toml").read_bytes()).hexdigest()
    wanted = f"{digest} dev" if for_tests else digest
    stamp = VENV / "installed"
    if PYTHON.exists() and stamp.exists() and stamp.read_text().startswith(wanted):
        return
    say(f"installing Python packages into {VENV}")
    if not PYTHON.exists() or not (PYTHON.parent / f"pip{PYTHON.suffix}").exists():
        if importlib.util.find_spec("ensurepip") is None:
            install_system_packages([VENV_MODULE])
        if not succeeds(sys.executable, "-m", "venv", "--clear", VENV):
            sys.exit(f"preddbg: could not create {VENV}")
    project = f"{ROOT}[dev]" if for_tests else str(ROOT)
    if not succeeds(PYTHON, "-m", "pip", "install", "--quiet", "--disable-pip-version-check", "-e", project):
        sys.exit("preddbg: pip could not install the packages; its message is above")
    stamp.write_text(wanted)


def needs_qt(arguments: list[str]) -> bool:
    """Tell the window and `shot` from the subcommands that only print."""
    first = arguments[0] if arguments else ""
    is_subcommand = first.isalpha() and not Path(first).exists()
    return first == "shot" or not (is_subcommand or first in ("-h", "--help", "--version"))


def main(mode: str, *rest: str) -> int:
    arguments = list(rest)
    for_tests = mode == "test"
    if sys.platform == "linux" and (for_tests or needs_qt(arguments)):
        tools = missing_test_packages() if for_tests else []
        if missing := missing_qt_packages() + tools:
            install_system_packages(missing)
    install_project(for_tests)
    if for_tests:
        os.chdir(ROOT)
        command = [str(PYTHON), "-m", "pytest", *(arguments or ["-n", "auto"])]
    else:
        command = [str(PYTHON.parent / f"preddbg{PYTHON.suffix}"), *arguments]
    if sys.platform != "win32":
        os.execv(command[0], command)
    # Windows has no real exec. Ctrl+C reaches the child too, which decides what it means.
    signal.signal(signal.SIGINT, lambda *_: None)
    return subprocess.run(command).returncode


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
