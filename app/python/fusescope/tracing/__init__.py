"""Watches the script's real step, with its own compilers."""
