import re
import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
EXAMPLES = [
    pytest.param(code, id=page.name)
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    for code in re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL)
]


@pytest.mark.parametrize("code", EXAMPLES)
def test_examples_run_and_print(code, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec(code, {})
    assert capsys.readouterr().out


def test_the_example_draws_both_worlds(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("sys.argv", ["two_worlds.py", str(tmp_path)])
    docs = ROOT / "docs"
    runpy.run_path(str(docs / "two_worlds.py"))
    sources, cline = capsys.readouterr().out.splitlines()
    assert sources.startswith("Two sources: K = 2, clusters.")
    assert ", cline. " in cline
    assert {path.name for path in tmp_path.iterdir()} == {path.name for path in docs.glob("figures/*.png")}
