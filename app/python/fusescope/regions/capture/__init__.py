"""Cuts what an unchanged script computes into regions."""
