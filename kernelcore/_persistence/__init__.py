"""The declared state of kernels and models, which saved files and pickles share."""
