"""One reader a format. Each fills in a `Reading`, and `verify` then goes through its tensors."""
