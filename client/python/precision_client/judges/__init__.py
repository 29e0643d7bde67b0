"""Who gives the verdict: a server, or the engine in this process."""
