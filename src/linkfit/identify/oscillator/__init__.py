"""Fitting one degree of freedom to records, and predicting with it."""
