"""SQL over the curated tables."""
