"""Pictures of kernels and fitted models.

They need Matplotlib, which `pip install ".[plot]"` installs in a clone. A function that draws one
panel takes `ax` and returns its Axes; one that draws several returns the Figure. To see a picture,
call `matplotlib.pyplot.show()` or the figure's `savefig`. Classes differ by shape as well as by
Okabe and Ito's colours, which colour-blind readers can tell apart.
"""

from kernelcore.plot._bounds import certificate, margins
from kernelcore.plot._classifiers import decision_boundary, sweep
from kernelcore.plot._explanations import contributions, shapley_summary
from kernelcore.plot._kernels import gram_matrix, spectrum
from kernelcore.plot._layers import filters
from kernelcore.plot._search import score_map
from kernelcore.plot._tables import warps

__all__ = [
    "certificate",
    "contributions",
    "decision_boundary",
    "filters",
    "gram_matrix",
    "margins",
    "score_map",
    "shapley_summary",
    "spectrum",
    "sweep",
    "warps",
]
