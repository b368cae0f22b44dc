"""The switches' changes with their guards. They need only torch, since `tune` prints them as they are."""
