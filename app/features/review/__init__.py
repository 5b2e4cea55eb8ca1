"""Running a review, and publishing its report."""
