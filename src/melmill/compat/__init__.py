"""Drop-in replacements for other toolkits' data code."""
