"""How a lake stands, told without changing it."""
