from types import SimpleNamespace

import pytest
from hypothesis import settings
from samples import photo_folder, tickets

import handful
from handful.cli.main import run

settings.register_profile("quick", max_examples=40, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HANDFUL_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("HANDFUL_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture(scope="session")
def shapes(tmp_path_factory):
    """A folder per class. Tests must not change it."""
    return photo_folder(tmp_path_factory.mktemp("shapes"))


@pytest.fixture(scope="session")
def photo_model(shapes):
    return handful.fit(shapes)


@pytest.fixture(scope="session")
def text_model():
    return handful.fit(tickets(), encoder="e5-small-v2")


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    """Run `handful` in the test's folder."""
    monkeypatch.chdir(tmp_path)

    def call(*arguments):
        code = run(list(map(str, arguments)))
        out, err = capsys.readouterr()
        return SimpleNamespace(code=code, out=out, err=err)

    return call
