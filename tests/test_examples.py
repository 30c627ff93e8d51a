import re
import runpy
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize(
    ("script", "data", "best"),
    [
        ("dna.py", "splice.tsv.gz", 0.95),
        ("proteins.py", "scop_1.1_train.tsv.gz", 0.95),
        ("molecules.py", "graphs/MUTAG", 0.8),
    ],
)
def test_the_examples_on_real_data_score_well(data_folder, monkeypatch, capsys, script, data, best):
    monkeypatch.setattr(sys, "argv", [script, str(data_folder / data)])
    runpy.run_path(str(ROOT / "examples" / script))
    assert max(map(float, re.findall(r"[a-z] (\d\.\d+)", capsys.readouterr().out))) >= best


@pytest.mark.parametrize(
    "script", sorted(ROOT.glob("examples/gallery/*.py")), ids=lambda path: path.stem
)
def test_a_gallery_script_draws_pictures_that_the_docs_show(script, monkeypatch):
    monkeypatch.setattr(plt, "show", lambda: None)
    runpy.run_path(str(script))
    names = [plt.figure(number).get_label() for number in plt.get_fignums()]
    assert names
    for name in names:
        assert f"gallery/{name}.png" in (ROOT / "docs" / "gallery.md").read_text()


@pytest.mark.parametrize(
    "page", ["README.md", *sorted(f"docs/{p.name}" for p in ROOT.glob("docs/*.md"))]
)
def test_the_code_in_the_docs_runs_and_their_links_exist(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = (ROOT / page).read_text()
    exec("\n".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL)), {})
    for link in re.findall(r"\]\((?!http)([^)#]+)", text):
        assert ((ROOT / page).parent / link).exists()
