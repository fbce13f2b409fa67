"""From blocks to a result folder, and back again to check it."""
