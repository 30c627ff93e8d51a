"""The library's own exceptions and warnings."""

__all__ = ["KernelOverflowError"]


class KernelOverflowError(ValueError):
    """Kernel values, or results made from them, are too large for their floating-point type.

    It is also raised for values that are undefined, such as a fractional power of a negative
    number. Scaling the data usually cures it.
    """
