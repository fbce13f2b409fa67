"""From a study's draws and its theory to its summary. `summarise.py` is the way in."""
