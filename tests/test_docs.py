"""The manual's links lead somewhere, and its settings and commands are ones that work."""

import re
import shlex
from pathlib import Path

import pytest
import yaml

from worker import cli
from worker.config import load_settings

ROOT = Path(__file__).parents[1]
PAGES = {page: page.read_text() for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}


def blocks(language):
    pattern = re.compile(rf"```{language}\n(.*?)```", re.S)
    return [block for text in PAGES.values() for block in pattern.findall(text)]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", PAGES[page], re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", PAGES[page]):
        target = (page.parent / path).resolve() if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), anchor


def test_the_readme_links_every_page():
    readme = PAGES[ROOT / "README.md"]
    assert [page.name for page in ROOT.glob("docs/*.md") if f"docs/{page.name}" not in readme] == []


@pytest.mark.parametrize("block", blocks("yaml"), ids=lambda block: block.split()[0])
def test_settings_load(block, tmp_path):
    (tmp_path / "any").write_text("")
    block = re.sub(r"/etc/kafka/[\w.]+", str(tmp_path / "any"), block)
    (tmp_path / "settings.yaml").write_text(re.sub(r"\$\{.*?\}", "secret", block))
    assert load_settings(tmp_path / "settings.yaml").model_fields_set == set(yaml.safe_load(block))


def test_commands_and_their_overrides_are_understood():
    script = "\n".join(blocks("sh")).replace("\\\n", " ")
    commands = re.findall(r"^(?:uv run )?anomaly-worker ([^>#\n]*)", script, re.M)
    assert len(commands) > 5
    for command in commands:
        options = cli._parser().parse_args(shlex.split(command))
        load_settings(None, getattr(options, "overrides", []))
