"""The quick, smooth motion through given postures, found with no general optimiser."""
