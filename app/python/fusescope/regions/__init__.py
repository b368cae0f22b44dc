"""Turns live graphs, fusions and tensors into the stored form of a region, and back."""
