"""What a search tells: a finding, a pass with what it covered, or no conclusion."""
