"""What `calls.py` times."""
