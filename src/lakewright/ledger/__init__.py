"""What a lake remembers, and how a change to it is published."""
