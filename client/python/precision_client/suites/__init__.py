"""What the pytest plugin and the mixin for unittest have in common, and that mixin."""
