import pytest

from tests.supervisor.cli.shell import Shell


@pytest.fixture
def holdfast(host):
    """The command line, pointed at a running host that has no channel."""
    del host.agent["telegram"]
    host.start()
    with Shell(host.folder, "--config", str(host.file)) as shell:
        yield shell
