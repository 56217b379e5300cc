"""Settings for the whole suite: no display, repeatable property tests, nothing saved in the home folder."""

import gc
import importlib
import os
import pkgutil
import sys

import pytest
from hypothesis import HealthCheck, settings
from PySide6.QtCore import QSettings

import preddbg
from tests.record import fake

if sys.platform != "win32":  # where the offscreen platform has no fonts
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")

# Hypothesis draws on the constants of loaded modules. With all of them loaded, its examples are the same
# whichever tests ran before.
for module in pkgutil.walk_packages(preddbg.__path__, "preddbg."):
    if module.name != "preddbg.__main__":
        importlib.import_module(module.name)

settings.register_profile(
    "quick",
    max_examples=50,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.register_profile("thorough", settings.get_profile("quick"), max_examples=5000, derandomize=False)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))


def pytest_addoption(parser):
    parser.addoption("--monkey-actions", type=int, default=150, help="how long the window's monkey runs")
    parser.addoption("--monkey-seed", type=int, default=1)


@pytest.fixture(autouse=True)
def private_settings(tmp_path_factory, monkeypatch):
    """Give each test, and any process that it starts, empty QSettings and recovery copies of its own."""
    folder = str(tmp_path_factory.mktemp("settings"))
    monkeypatch.setenv("XDG_CONFIG_HOME", folder)
    monkeypatch.setenv("XDG_STATE_HOME", folder)
    QSettings.setDefaultFormat(QSettings.Format.IniFormat)
    for kind in (QSettings.Format.IniFormat, QSettings.Format.NativeFormat):
        QSettings.setPath(kind, QSettings.Scope.UserScope, folder)


@pytest.fixture(scope="session")
def built_gpu(tmp_path_factory):
    if not fake.can_build():
        pytest.skip(fake.NEEDS)
    return fake.FakeGpu.build(tmp_path_factory.mktemp("gpu"))


@pytest.fixture
def gpu(built_gpu, monkeypatch):
    """Give the programs that a test starts a fake Radeon, and the hook a cache that the tests share."""
    for name, value in {**built_gpu.environment(), "XDG_CACHE_HOME": str(built_gpu.folder)}.items():
        monkeypatch.setenv(name, value)
    return built_gpu


@pytest.fixture
def no_collector():
    """Only reference counts free objects, so a cycle shows as a leak."""
    gc.disable()
    yield
    gc.enable()
