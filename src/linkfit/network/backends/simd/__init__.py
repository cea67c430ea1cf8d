"""Vector code for the host, through LLVM: each lane of a register holds one row of a batch."""

#: The numbers in one value of `lanes.py`. That module loads Numba, and this one does not.
LANES = 16
