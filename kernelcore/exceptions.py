"""The library's own exceptions and warnings."""

__all__ = ["DeviceWarning", "IgnoredParameterWarning", "KernelOverflowError"]


class KernelOverflowError(ValueError):
    """Kernel values, or results made from them, are too large for their floating-point type.

    It is also raised for values that are undefined, such as a fractional power of a negative
    number. Scaling the data usually cures it.
    """


class IgnoredParameterWarning(UserWarning):
    """A parameter is set, and the estimator's other parameters leave it without effect.

    An example is `gamma` beside a kernel object, which has a gamma of its own. The warning comes at
    the fit, and names the parameter.
    """


class DeviceWarning(UserWarning):
    """Some work runs on the CPU, although `set_config` or `config_context` chose another device.

    The results are the same. The warning names the work, such as a kernel on sparse rows. It
    also says when Triton has failed, and PyTorch has taken over on the device.
    """
