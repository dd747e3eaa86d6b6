"""The outside programs that .ci/install-tools provides, and the files that they are given."""

import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"
CHART = DEPLOY / "chart"
RULES = CHART / "files/rules.yaml"
DASHBOARD = CHART / "files/dashboard.json"


def find(program):
    return shutil.which(program) or pytest.skip(f"{program} is not installed: .ci/install-tools")


def attempt(program, *arguments, **options):
    command = [find(program), *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False, **options)


def run(program, *arguments, **options):
    result = attempt(program, *arguments, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout
