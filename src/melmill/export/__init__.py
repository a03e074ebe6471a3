"""From a store to other toolkits' files."""
