"""Which locks are held where. It follows the IR by access paths, and needs no solver."""
