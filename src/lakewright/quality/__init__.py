"""Quality gates on Great Expectations."""
