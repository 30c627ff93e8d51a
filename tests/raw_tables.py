"""A table with every kind of column, and targets that depend on some of them."""

import numpy as np
import pandas as pd


def orders(count=400, seed=0):
    """Returns the table, and the mean of a target whose noise is left to the caller."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "size": rng.lognormal(3, 1, count),
            "town": rng.choice(["Ayr", "Bath", "Cork", "Derry"], count),
            "day": pd.Timestamp("2023-01-01") + pd.to_timedelta(rng.integers(700, size=count), "D"),
            "wait": pd.to_timedelta(rng.integers(3600, size=count), "s"),
            "member": rng.random(count) < 0.4,
            "noise": rng.normal(size=count),
            "id": [f"order-{seed}-{i}" for i in range(count)],
            "constant": 7,
            "empty": np.nan,
        }
    )
    frame.loc[rng.random(count) < 0.1, "size"] = np.nan
    frame.loc[rng.random(count) < 0.1, "town"] = None
    mean = 2 * np.log(frame["size"].fillna(200)) + 3 * frame["town"].eq("Bath").to_numpy(bool)
    return frame, (mean + 2 * (frame["day"].dt.day_of_week > 4) + frame["member"]).to_numpy()
