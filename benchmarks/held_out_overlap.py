"""Show how much training data `certify(held_out=True)` notices in a9a's test set.

The folder holds a9a.gz and a9a.t.gz. Nothing here depends on timing.
"""

import argparse
from pathlib import Path

import numpy as np
import scipy.sparse as sp
from real_data import Folder
from tables import header, line

import kernelcore as kc

DRAWS = 10


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of data sets")
    data = Folder(parser.parse_args().data).adult()
    model, rng = kc.SVC(gamma=0.05).fit(data.X, data.y), np.random.default_rng(0)
    seen = {tuple(row) for row in data.X.tolil().rows}  # a9a's values are all 1
    repeated = np.mean([tuple(row) in seen for row in data.X_test.tolil().rows])
    print(f"{repeated:.0%} of the test rows also occur in the training set.\n")
    print(header("test rows replaced by training rows", f"refusals in {DRAWS} draws"))
    for fraction in (0, 0.02, 0.05, 0.1):
        count, refusals = round(fraction * len(data.y_test)), 0
        for _ in range(DRAWS):
            leaked = rng.choice(len(data.y), count, replace=False)
            X = sp.vstack([data.X[leaked], data.X_test[count:]], format="csr")
            y = np.r_[data.y[leaked], data.y_test[count:]]
            try:
                kc.bounds.certify(model, X, y, held_out=True)
            except ValueError as error:
                if "training" not in str(error):
                    raise
                refusals += 1
        print(line(f"{fraction:.0%}", refusals), flush=True)


if __name__ == "__main__":
    main()
