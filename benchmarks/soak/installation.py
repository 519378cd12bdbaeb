"""A Python environment like this one, in which one release of Dagwright can replace another."""

import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

ROOT = Path(__file__).parents[2]
RELEASED = "4485b04"
_UV = ROOT / ".venvs/uv/bin/uv"
# Providers that the night does not use only make each restart slower.
_LEFT_OUT = ("dagwright", "providers_fab", "providers_cncf", "providers_openlineage", "dag_factory", "cosmos")


def run(*command, **options):
    done = subprocess.run([str(each) for each in command], capture_output=True, text=True, check=False, **options)
    if done.returncode:
        raise RuntimeError(f"{' '.join(done.args)} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


class Installation:
    """Both wheels are built at once, so the working tree may be edited during the night."""

    def __init__(self, folder):
        self.bin = folder / "env/bin"
        self.commit = run("git", "describe", "--always", "--dirty", cwd=ROOT).strip()
        self._folder = folder
        venv.create(folder / "env", symlinks=True)
        (shared := folder / "shared").mkdir()
        for each in Path(sysconfig.get_path("purelib")).iterdir():
            if not any(word in each.name for word in _LEFT_OUT):
                (shared / each.name).symlink_to(each)
        (next(folder.glob("env/lib/*/site-packages")) / "shared.pth").write_text(str(shared))
        for name in ("airflow", "dbt"):
            script = Path(sys.executable).with_name(name).read_text().partition("\n")[2]
            (self.bin / name).write_text(f"#!{self.bin}/python\n{script}")
            (self.bin / name).chmod(0o755)
        (source := folder / "source").mkdir()
        run("git", "archive", "--output", folder / "source.tar", RELEASED, cwd=ROOT)
        run("tar", "-xf", folder / "source.tar", cwd=source)
        for name, tree in {"released": source, "current": ROOT}.items():
            run(_UV, "build", "--wheel", "--python", sys.executable, "--out-dir", folder / name, tree)

    def install(self, name):
        (wheel,) = (self._folder / name).glob("*.whl")
        run(_UV, "pip", "install", "--python", self.bin / "python", "--reinstall", "--no-deps", "--no-cache", wheel)
