"""Cycles: free moves and straight lines, with tool speeds, blends and stops."""
