"""Process-wide services: configuration, progress bars and docstring templates."""
