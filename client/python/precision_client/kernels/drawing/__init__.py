"""A trial's inputs: what can be drawn, and the tensors that are made of it."""
