import re
import shlex
import shutil
from pathlib import Path

import paper
import pytest
from matplotlib import pyplot

ROOT = Path(__file__).parents[1]
PAGES = {page.name: page for page in [ROOT / "README.md", *ROOT.glob("docs/**/*.md")]}


@pytest.mark.parametrize(
    "name", ["README.md", *(page.name for page in ROOT.glob("docs/tutorials/*.md"))]
)
def test_the_examples_run(command, name):
    shutil.copytree(ROOT / "examples", "examples")
    text = PAGES[name].read_text("utf-8")
    code = re.findall(r"```python\n(.*?)```", text, re.DOTALL)
    assert code
    exec("\n".join(code), {})
    pyplot.close("all")
    for line in re.findall(r"^mutuo (.*)", text, re.MULTILINE):
        arguments = shlex.split(line, comments=True)
        if any(Path(each).is_file() for each in arguments[1:2]):  # it ships, or the page made it
            assert command(*arguments)


def test_links_lead_somewhere():
    links = [
        (page, link)
        for page in PAGES.values()
        for link in re.findall(r"\]\(([\w./-]+)[#)]", page.read_text("utf-8"))
    ]
    assert links and [link for page, link in links if not (page.parent / link).exists()] == []


def test_the_papers_experiment_in_quick_mode(tmp_path, capsys):
    paper.main(tmp_path, quick=True)
    assert sorted(each.name for each in tmp_path.iterdir()) == ["figure-1.png", "figure-2.png"]
    report = capsys.readouterr().out
    assert "| 1 | 0% |" in report and "| 512 | 100% |" in report  # where eq. 8 overflows
