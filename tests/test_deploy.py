"""The files in deploy/, checked by the programs that read them."""

import shutil
import subprocess
from pathlib import Path

import pytest

from tests.rig.host import HOLDFAST

DEPLOY = Path(__file__).parent.parent / "deploy"


def complaints_of(program, *arguments, **options):
    if (path := shutil.which(program)) is None:
        pytest.skip(f"{program} is not installed")
    done = subprocess.run([path, *arguments], capture_output=True, text=True, timeout=60, **options)
    return done.stdout + done.stderr if done.returncode or done.stderr else ""


@pytest.mark.parametrize("kind", ["system", "system with run_as", "user"])
def test_systemd_finds_no_fault_with_a_unit(kind, tmp_path):
    scope = kind.split()[0]
    text = (DEPLOY / "systemd" / scope / "holdfast.service").read_text()
    unit = tmp_path / "holdfast.service"
    unit.write_text(text.replace("/opt/holdfast/bin/holdfast", HOLDFAST))
    (tmp_path / ".local/bin").mkdir(parents=True)
    (tmp_path / ".local/bin/holdfast").symlink_to(HOLDFAST)
    if "run_as" in kind:
        (drop_ins := tmp_path / "holdfast.service.d").mkdir()
        shutil.copy(DEPLOY / "systemd/system/run-as.conf", drop_ins)

    environment = {"HOME": str(tmp_path), "XDG_RUNTIME_DIR": str(tmp_path)}
    arguments = ["verify", f"--{scope}", "--recursive-errors=no", unit]
    assert not complaints_of("systemd-analyze", *arguments, env=environment)


def test_the_example_alerts_fire_when_they_should():
    assert not complaints_of("promtool", "test", "rules", DEPLOY / "prometheus/alerts.test.yml")
