"""The commands that the README and the first page show are run, and the manual's links hold."""

import re
import shutil

import pytest

from harness import ROOT, TESTS

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def commands(page):
    return "".join(re.findall(r"```sh\n(.*?)```", (ROOT / page).read_text(), re.DOTALL))


def test_readme(lab):
    lines = commands("README.md").splitlines()
    scripts = [line for line in lines if line.startswith("scripts/")]
    # Those build and run these very tests, so CI runs them itself.
    in_ci = [line.split()[0] for line in (ROOT / ".ci/run").read_text().splitlines() if line]
    assert scripts and all(line.split()[0] in in_ci for line in scripts)
    shutil.copy(TESTS / "programs/small.c", lab.path / "prog.c")
    lab.write({"Makefile": "prog:\n"})
    printed = lab.run("bash", "-ec", "\n".join(line for line in lines if line not in scripts))
    assert re.search(r"(?m)^ +3 .* leaf$", printed.stdout) and list(lab.path.glob("prog-*.pftrace"))


def test_getting_started(lab):
    shutil.copytree(ROOT / "examples", lab.path / "examples")
    page = "docs/getting-started.md"
    printed = lab.run("bash", "-ec", commands(page)).stdout
    assert (lab.path / "thumbnails.pftrace").stat().st_size
    # The table on the page has the calls and names that are printed.
    table = re.search(r"```text\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)[1]
    rows = re.findall(r"(?m)[\d,]+ +\w+$", table)
    assert len(rows) == 10 and [row for row in rows if f"{row}\n" not in printed] == []


def anchors(page):
    heads = re.findall(r"(?m)^#+ (.*)", page.read_text())
    return {re.sub(r"[^\w -]", "", head).lower().replace(" ", "-") for head in heads}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists() and (not anchor or anchor in anchors(target)), (path, anchor)
    assert page == PAGES[0] or f"(docs/{page.name})" in PAGES[0].read_text()
