"""No container engine is needed: the Dockerfile's own steps run in a clean folder."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np

from tests.deploy.programs import DEPLOY, ROOT, run


def test_hadolint_finds_nothing():
    run("hadolint", DEPLOY / "Dockerfile")


def build(root):
    """Runs the first stage with /app and /src under `root`."""

    def relocate(text):
        return re.sub(r"(?<![\w/])/(app|src|dev/shm)\b", rf"{root}/\1", text)

    stage = (DEPLOY / "Dockerfile").read_text().replace("\\\n", " ").split("\nFROM ")[1]
    allowed = re.findall(r"^!(.*)", (ROOT / ".dockerignore").read_text(), re.M)
    # As in the base image, python and pip are those of no virtual environment.
    subprocess.run([sys.executable, "-m", "venv", root / "base"], check=True)
    environment = os.environ | {"PATH": f"{root}/base/bin{os.pathsep}{os.environ['PATH']}"}
    folder = root
    for instruction, rest in re.findall(r"^([A-Z]+) (.*)", relocate(stage), re.M):
        if instruction == "WORKDIR":
            folder = Path(rest)
            folder.mkdir()
        elif instruction == "ENV":
            environment |= dict(pair.split("=") for pair in rest.split())
        elif instruction == "COPY":
            *sources, target = rest.split()
            assert set(sources) <= set(allowed), ".dockerignore leaves one out"
            for source in sources:
                copy(ROOT / source, folder / target)
        else:
            assert instruction == "RUN"
            run("sh", "-c", rest, cwd=folder, env=environment)
    shutil.rmtree(folder)
    entrypoint = root / "app/bin/entrypoint"
    entrypoint.write_text(relocate(entrypoint.read_text()))
    return entrypoint


def copy(source, target):
    if source.is_dir():
        shutil.copytree(source, target, ignore=shutil.ignore_patterns("__pycache__"))
    else:
        shutil.copy(source, target)


def test_the_built_image_scores_without_compiling_or_writing_to_itself(tmp_path):
    entrypoint = build(tmp_path)
    rows = np.random.default_rng(0).standard_normal((1000, 4))
    np.savetxt(tmp_path / "rows.csv", rows, delimiter=",", header="a,b,c,d", comments="")
    before = set((tmp_path / "app").rglob("*"))

    environment = {"PATH": os.environ["PATH"], "NUMBA_DEBUG_CACHE": "1"}
    arguments = ["backtest", "rows.csv", "--events=events.jsonl"]
    output = run(entrypoint, *arguments, cwd=tmp_path, env=environment)

    assert '"type":"alert"' in (tmp_path / "events.jsonl").read_text()
    assert "data loaded from" in output
    assert "data saved to" not in output
    assert set((tmp_path / "app").rglob("*")) == before
