"""From a store to batches: plan, collate, prefetch."""
