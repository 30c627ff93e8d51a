"""Have the requests to a server drifted, and which of them are new? python examples/drift.py"""

import numpy as np

import kernelcore as kc

rng = np.random.default_rng(0)
PAGES = "/shop/item/{}", "/shop/cart?add={}", "/search?page={}", "/account/orders/{}"


def requests(count):
    return [rng.choice(PAGES).format(rng.integers(10_000)) for _ in range(count)]


last_week, monday = requests(2000), requests(500)
tuesday = requests(440) + [
    f"/shop/item/{number}/reviews" for number in rng.integers(10_000, size=60)
]

kernel = kc.kernels.Spectrum(4).normalized()
for day, sample in ("Monday", monday), ("Tuesday", tuesday):
    result = kc.stats.mmd_test(last_week, sample, kernel, random_state=0)
    print(f"{day}: {result}")

# The witness is most negative where the second sample has what the first lacks.
print("Least like last week:", *(tuesday[i] for i in result.witness(tuesday).argsort()[:3]))
