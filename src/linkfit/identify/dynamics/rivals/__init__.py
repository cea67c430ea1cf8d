"""Other explanations of a log than the one assumed, which are tested before any fit."""
