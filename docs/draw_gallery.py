"""Run the gallery's scripts, and save each figure under its label as a small PNG."""

import runpy
from pathlib import Path

import matplotlib.pyplot as plt
from PIL import Image

DOCS = Path(__file__).parent
plt.switch_backend("agg")
plt.show = lambda: None
for script in sorted(DOCS.parent.glob("examples/gallery/*.py")):
    runpy.run_path(str(script))
    for figure in map(plt.figure, plt.get_fignums()):
        path = DOCS / "gallery" / f"{figure.get_label()}.png"
        figure.savefig(path, dpi=85)
        Image.open(path).convert("RGB").quantize(128).save(path, optimize=True)
    plt.close("all")
