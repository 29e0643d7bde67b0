"""Kernels that run in another process: a program that reads files, or a Python worker."""
