"""Makes the parameters and buffers of PyTorch's modules inputs of a search."""
