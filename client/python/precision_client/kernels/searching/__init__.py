"""Chooses the trials, runs each, and shrinks one that fails."""
