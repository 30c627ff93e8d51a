"""What an SVM remembers of its fit, whatever `set_params` has changed since."""

from dataclasses import dataclass

from kernelcore._validation.types import Array


@dataclass(frozen=True)
class TrainingRecord:
    """What `bounds` needs to recognise the training data, and to know which theorems hold.

    Attributes:
        hashes: The result of `recorded_hashes`. Format 3 kept a random subset, and format 1 none.
        old_checksum: The checksum of all samples that those two formats kept, and otherwise None.
        is_balanced: Whether the class weights came from the data.
        n_candidates: The number of models among which a search chose this one.
        unit: The unit of C, epsilon and tol, if a search took it from the targets.
    """

    n_samples: int
    hashes: Array | None
    old_checksum: float | None
    C: float
    tol: float
    is_weighted: bool
    is_balanced: bool
    gamma_from_data: bool
    n_candidates: int
    unit: float | None
