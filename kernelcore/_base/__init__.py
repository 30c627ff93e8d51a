"""The base classes of the kernel estimators: validation, the choice of kernel, and prediction."""
