"""The manual's links lead somewhere, its commands parse and its Python examples run."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import nested_models
from nested_models import models, tasks
from nested_models.cli.parser import program_parser
from nested_models.cli.request import requested

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / f"{name}.md" for name in ("README", "CONTRIBUTING", "CHANGELOG")]
PAGES += sorted((ROOT / "docs").rglob("*.md"))
FENCE = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def blocks(page, *languages):
    return [code for kind, code in FENCE.findall(page.read_text()) if kind in languages]


def commands(page):
    lines = (line for code in blocks(page, "sh", "") for line in code.splitlines())
    return [shlex.split(line, comments=True)[1:] for line in lines if line[:14] == "nested-models "]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", FENCE.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def links(page):
    return re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text())


def mentions(page):
    """The commands in running text, as `nested-models report [EXPERIMENT]`."""
    return re.findall(r"`nested-models ([a-z][^`]*)`", FENCE.sub("", page.read_text()))


def every(find):
    """A test for each page on which `find` finds something, so that none passes by being empty."""
    cases = [pytest.param(page, found, id=page.stem) for page in PAGES if (found := find(page))]
    assert cases, f"no page has {find.__name__}"
    return pytest.mark.parametrize(("page", "found"), cases)


def test_the_readme_links_to_every_page():
    linked = {ROOT / path for path, _ in links(PAGES[0])}
    assert [page.name for page in PAGES[1:] if page not in linked] == []


@every(links)
def test_links_lead_somewhere(page, found):
    for path, anchor in found:
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


@pytest.mark.parametrize(("page", "names"), [("zoo.md", models.MODELS), ("tasks.md", tasks.TASKS)])
def test_every_preset_is_described(page, names):
    text = (ROOT / "docs" / page).read_text()
    assert [name for name in names if f"`{name}`" not in text] == []


@every(commands)
def test_commands_parse_and_name_what_exists(page, found):
    for words in found:
        words = [word.replace("$SLURM_ARRAY_TASK_ID", "0") for word in words]
        options = program_parser().parse_args(words)
        assert options.command == words[0]
        for file in (word for word in words if word.startswith(("examples/", "experiments/"))):
            assert (ROOT / file.partition(":")[0]).exists(), file
        needs_files = any(re.search(r"\.(py|csv|txt|jsonl)$", word) for word in words)
        if words[0] == "run" and not needs_files:
            assert requested(options)[1]


@every(mentions)
def test_commands_and_flags_in_running_text_exist(page, found, cli):
    for mention in found:
        status, usage, _ = cli(mention.split()[0], "--help")
        assert status == 0, mention
        assert set(re.findall(r"--[\w-]+", mention)) <= set(re.findall(r"--[\w-]+", usage)), mention


EXAMPLES = [
    pytest.param(page, code, id=f"{page.stem}-{number}")
    for page in PAGES
    for number, code in enumerate(blocks(page, "python"), start=1)
    if "SLURMCluster" not in code and page.stem != "tour"  # test_slurm.py and test_tour.py do.
]
BEFORE = {
    "inspection": "run --models transformer --tasks nf --set model.epochs=0 --set model.layers=1"
}
"""What a page's examples expect in the store, at a size that is quick."""


@pytest.mark.slow
@pytest.mark.parametrize(("page", "code"), EXAMPLES)
def test_python_examples_run(page, code, tmp_path, monkeypatch, cli):
    monkeypatch.chdir(tmp_path)
    (script := tmp_path / "example.py").write_text(code)
    if page.stem in BEFORE:
        assert cli(*BEFORE[page.stem].split())[0] == 0
    ended = subprocess.run([sys.executable, script], capture_output=True, text=True)
    assert ended.returncode == 0, ended.stderr
    assert not list(tmp_path.glob("runs/failures/*"))


def test_the_map_from_papers_to_code_names_files_that_exist():
    text = (ROOT / "docs" / "architecture.md").read_text().partition("## From the papers")[2]
    assert (files := re.findall(r"`([\w/]+\.py)`", text))
    assert [
        f for f in files if not any((ROOT / top / f).exists() for top in ("", "nested_models"))
    ] == []


@pytest.mark.slow
def test_the_site_builds_strictly_and_needs_no_network(tmp_path):
    command = [sys.executable, "-m", "mkdocs", "build", "--strict", "--site-dir", tmp_path]
    ended = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert ended.returncode == 0, ended.stderr
    home = (tmp_path / "index.html").read_text()
    menu = re.findall(r'<a class="reference internal" href="([^"#]+)\.html"', home)
    assert {page.relative_to(ROOT).as_posix()[:-3] for page in PAGES[1:]} <= set(menu)
    for page in tmp_path.rglob("*.html"):
        loaded = re.findall(r'<(?:link|script|img)[^>]* (?:href|src)="([^"]*)"', page.read_text())
        if page.name != "404.html":
            assert [own for own in loaded if not (page.parent / own).is_file()] == [], page

    reference = "".join(page.read_text() for page in tmp_path.glob("api/*.html"))
    shown = set(re.findall(r'id="(nested_models[\w.]*)"', reference))
    for package in (nested_models, models, tasks):
        assert {f"{package.__name__}.{name}" for name in package.__all__} <= shown
    members = {".".join(name.split(".")[-2:]) for name in shown}
    assert {
        "Trained.predict",
        "Audit.page",
        "Record.scores",
        "Sweep.results",
        "Bert.epochs",
    } <= members


def test_the_citation_has_the_version_of_the_package():
    [version] = re.findall(r"^version = (.*)", (ROOT / "setup.cfg").read_text(), re.MULTILINE)
    assert f"\nversion: {version}\n" in (ROOT / "CITATION.cff").read_text(encoding="utf-8")
