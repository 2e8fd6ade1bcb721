"""The manual's commands work and print what it shows, and its links, reference and examples are current."""

import re
import runpy
import shlex
import shutil
from pathlib import Path

import pytest
import typer

from holdwater.cli.main import app

PROJECT = Path(__file__).parents[1]
MANUAL = sorted((PROJECT / "docs").glob("*.md"))
PAGES = [PROJECT / "README.md", PROJECT / "CHANGELOG.md", *MANUAL]
FOLLOWED = ["README.md", "docs/tutorial.md"]
COMMANDS = typer.main.get_command(app).commands


def text_of(page):
    return (PROJECT / page).read_text(encoding="utf-8")


def blocks(page):
    return re.findall(r"^```(\w+)\n(.*?)^```", text_of(page), re.DOTALL | re.MULTILINE)


def needs_a_model(line):
    return bool(re.match(r"holdwater (run|scene|chat|score(?!.*(--measure|--dry-run|baker))) ", line))


def run_line(line):
    program, *arguments = shlex.split(line, comments=True)
    if program == "make":  # it would install the project again
        assert f"\n{arguments[0]}:" in text_of("Makefile")
    else:
        assert program == "holdwater"
        assert not app(arguments, standalone_mode=False)


@pytest.fixture
def clone(tmp_path, monkeypatch):
    shutil.copytree(PROJECT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", FOLLOWED)
def test_the_commands_print_what_the_page_shows(page, clone, capsys):
    printed, checked = set(), 0
    for language, block in blocks(page):
        if language == "text":
            shown = {" ".join(line.split()) for line in block.splitlines()} - {"..."}
            assert shown <= printed
            checked += len(shown)
            continue
        if language == "python":
            exec(block, {})
        else:
            for line in block.splitlines():
                if not needs_a_model(line):
                    run_line(line)
        printed = {" ".join(line.split()) for line in capsys.readouterr().out.splitlines()}
    assert checked
    for path in re.findall(r"`(out/\S+)`", text_of(page)):
        assert Path(path).exists()


@pytest.mark.acceptance
@pytest.mark.parametrize("page", FOLLOWED)
def test_the_commands_that_download_a_model_work(page, clone, capsys):
    for line in (line for _, block in blocks(page) for line in block.splitlines() if needs_a_model(line)):
        run_line(line)
        assert capsys.readouterr().out.strip()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page_names_only_options_that_its_commands_have(page):
    for name, rest in re.findall(r"(?:^|`)holdwater ([a-z]+) ([^`#\n]*)", text_of(page), re.MULTILINE):
        if name in COMMANDS:
            known = {flag for each in COMMANDS[name].params for flag in (*each.opts, *each.secondary_opts)}
            assert set(re.findall(r"(?<!\S)--[a-z-]+", rest)) <= {*known, "--help"}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text_of(page)):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", text_of(target), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings], name


def test_the_readme_links_every_page_and_the_code_cites_only_those():
    pages = {f"docs/{page.name}" for page in MANUAL}
    assert set(re.findall(r"docs/[\w-]+\.md", text_of("README.md"))) == pages
    for source in (PROJECT / "holdwater").rglob("*.py"):
        assert set(re.findall(r"docs/[\w-]+\.md", text_of(source))) <= pages, source


def test_the_option_that_the_architecture_shows_is_real():
    [shown] = [block for language, block in blocks("docs/architecture.md") if language == "python"]
    assert all(line in text_of("holdwater/scoring/settings.py") for line in shown.splitlines() if line != "...")


def test_the_reference_and_the_stub_are_current():
    for path, make in runpy.run_path(PROJECT / "scripts/make_reference.py")["WRITTEN"].items():
        assert text_of(path) == make(), "run scripts/make_reference.py"


def test_the_examples_are_what_their_script_writes(tmp_path):
    runpy.run_path(PROJECT / "scripts/make_examples.py")["write_examples"](tmp_path)
    for name in ("careful.jsonl", "hasty.jsonl"):
        assert (tmp_path / name).read_text() == text_of(f"examples/{name}")


@pytest.mark.parametrize("command", [[], ["score"], ["report"]])
def test_help_shows_no_value_after_a_switch(command, capsys):
    app([*command, "--help"], standalone_mode=False)
    shown = capsys.readouterr().out
    assert "help" in shown
    assert "<bool>" not in shown


def test_the_help_of_score_names_the_inputs_columns():
    columns = {"id", "question", "gold", "kind", "answer_type", "original", "samples", "paraphrased", "text", "role"}
    assert columns <= set(re.findall(r"\w+", COMMANDS["score"].help))
