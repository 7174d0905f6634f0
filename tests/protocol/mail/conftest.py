import pytest

from tests.rig.sshd import Sshd


@pytest.fixture
def sshd(tmp_path, monkeypatch):
    with Sshd(tmp_path / "sshd") as server:
        monkeypatch.setenv("HOLDFAST_SSH", server.environment["HOLDFAST_SSH"])
        yield server


@pytest.fixture(params=["local", "ssh"])
def machine(request):
    """The `host` of a mailbox that is reached each way."""
    return None if request.param == "local" else request.getfixturevalue("sshd") and "far"
