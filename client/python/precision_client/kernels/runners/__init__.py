"""Calls a kernel on one trial's inputs, and watches what else it does."""
