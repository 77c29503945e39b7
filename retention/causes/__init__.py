"""Why the jobs of the DLQ failed: fingerprints of their error text, and an index of those."""
