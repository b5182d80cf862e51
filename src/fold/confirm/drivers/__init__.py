"""Scripts that run on their own, in another interpreter. They import nothing of Fold."""
