"""Saves what each module of a PyTorch model puts out, as it runs."""

from .recording import Recording, record

__all__ = ["Recording", "record"]
