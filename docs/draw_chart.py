"""Draw the SVM table of performance.md, so that its figures stand in one place."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

DOCS = Path(__file__).parent
table = (DOCS / "performance.md").read_text().split("\n| SVM |")[1].split("\n\n")[0]
rows = [line.strip("| ").split(" | ") for line in table.splitlines()[2:]]
names = [row[0].rsplit(", ", 1)[0].replace("`", "") for row in rows]
places = np.arange(len(rows))

size = 9, 1 + 0.3 * len(rows)
figure, panels = plt.subplots(1, 2, figsize=size, sharey=True, layout="constrained")
for panel, title, column in zip(panels, ("Fit", "Predict"), (2, 5), strict=True):
    for offset, (label, colour) in enumerate({"float64": "#0072B2", "float32": "#E69F00"}.items()):
        ratios = [float(row[column + offset]) for row in rows]
        bars = panel.barh(places + 0.4 * offset - 0.2, ratios, 0.38, color=colour, label=label)
        panel.bar_label(bars, fmt="%.1f", padding=2, fontsize=8)
    panel.axvline(1, color="black", linewidth=0.8)
    panel.set(
        title=title, xlabel="times as fast as the faster peer", yticks=places, yticklabels=names
    )
    panel.spines[["top", "right"]].set_visible(False)
panels[0].invert_yaxis()
panels[1].legend(title="input", frameon=False, loc="lower right")
figure.savefig(DOCS / "performance.png", dpi=90)
