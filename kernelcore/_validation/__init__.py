"""Checks and conversions of what users pass in: parameters, samples, targets and labels."""
