"""The back end that computes kernel values with PyTorch and Triton, on a GPU or another device.

Its modules import PyTorch, so they are loaded only once a device is chosen.
"""
