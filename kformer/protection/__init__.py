"""All that the guarantees need: finding spans and terms, searching with them, putting them back, and checking."""
