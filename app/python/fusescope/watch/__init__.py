"""The one set of hooks on a script, and what a step is. Tracing, capture and switches listen to it."""
