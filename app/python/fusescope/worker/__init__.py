"""Compiles, checks and times regions."""
