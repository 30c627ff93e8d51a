"""What all learners share: validation, the choice of kernel, and prediction."""
