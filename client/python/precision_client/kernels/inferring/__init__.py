"""From one example call to a function that draws inputs like it."""
