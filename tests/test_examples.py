import re
import runpy
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest

ROOT = Path(__file__).parents[1]


# Each kernel has its own least score. Guessing the commonest class gives 0.52, 0.5 and 0.66.
@pytest.mark.parametrize(
    ("script", "data", "least"),
    [
        ("dna.py", "splice.tsv.gz", [0.7, 0.95]),
        ("proteins.py", "scop_1.1_train.tsv.gz", [0.95, 0.95]),
        ("molecules.py", "graphs/MUTAG", [0.8, 0.8, 0.8]),
    ],
)
def test_every_kernel_of_an_example_scores_well_on_real_data(
    data_folder, monkeypatch, capsys, script, data, least
):
    monkeypatch.setattr(sys, "argv", [script, str(data_folder / data)])
    runpy.run_path(str(ROOT / "examples" / script))
    scores = re.findall(r"[a-z] (\d\.\d+)", capsys.readouterr().out)
    assert all(float(score) >= limit for score, limit in zip(scores, least, strict=True)), scores


def output_of(script, capsys):
    runpy.run_path(str(ROOT / "examples" / script), run_name="__main__")
    return capsys.readouterr().out


def test_a_kernel_on_learned_features_classifies_digits(capsys):
    output = output_of("learned_features.py", capsys)
    assert float(re.search(r"features: test accuracy (\S+)", output)[1]) >= 0.9


def test_bayesian_optimisation_finds_the_minimum_of_branins_function(capsys):
    output = output_of("bayesian_optimisation.py", capsys)
    assert float(re.search(r"Least value: (\S+)", output)[1]) < 0.41  # The minimum is 0.3979.


def test_neighbors_on_strings_correct_the_spelling(capsys):
    corrected = re.findall(r"-> (\w+)", output_of("string_neighbors.py", capsys))
    assert corrected == ["kernel", "margin", "gaussian", "regression", "vector"]


def test_the_drift_is_found_on_the_right_day_and_in_the_right_requests(capsys):
    monday, tuesday, new = output_of("drift.py", capsys).splitlines()
    assert "show no difference" in monday
    assert "samples differ" in tuesday
    assert new.count("/reviews") == 3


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
    prose = re.sub(r"```.*?```|`.*?`", "", text, flags=re.DOTALL)
    for link in re.findall(r"\]\((?!http)([^)#]+)", prose):
        assert ((ROOT / page).parent / link).exists()


@pytest.mark.slow
@pytest.mark.parametrize("library", ["rdkit", "Bio"])
def test_the_examples_that_need_an_optional_library_score_well(
    library, tmp_path, monkeypatch, capsys
):
    pytest.importorskip(library, reason="`make check-all` installs it")
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    for name, motif in (("peaks.fa", "TGCTGAGTCATGC"), ("background.fa", "")):
        flanks = ("".join(rng.choice([*"ACGTacgt"], 40)) for _ in range(30))
        Path(name).write_text("".join(f">{i}\n{s}\n{motif}\n" for i, s in enumerate(flanks)))
    blocks = re.findall(r"```python3\n(.*?)```", (ROOT / "docs/kernels.md").read_text(), re.DOTALL)
    (code,) = (block for block in blocks if block.startswith(f"from {library}"))
    exec(code, {})
    assert float(capsys.readouterr().out) > 0.9
