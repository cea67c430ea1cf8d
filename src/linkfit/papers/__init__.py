"""The experiments of the two papers, recomputed with the product."""
