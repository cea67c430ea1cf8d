"""Vector code for the host, through LLVM: each lane of a register holds one row of a batch."""
