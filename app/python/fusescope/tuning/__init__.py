"""One start of the script by `fusescope tune`."""
