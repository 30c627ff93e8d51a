"""Linear algebra on Gram operators. Private: the learners are its only users."""
