"""From the arguments of a check to a request and the bytes that go with it."""
