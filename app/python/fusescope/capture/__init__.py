"""Watches an unchanged script and reports its regions to the recorder."""
