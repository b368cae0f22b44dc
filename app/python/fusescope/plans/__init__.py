"""Compiles whole graphs as a plan, or a trial for one, says."""
