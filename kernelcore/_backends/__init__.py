"""Gram operators that compute elsewhere: on Dask's workers, or on a device such as a GPU.

Each back end answers `diagonal`, `block` and `apply`, and `core.remote` turns it into an ordinary
operator. So only the call that makes an operator knows where it computes.
"""
