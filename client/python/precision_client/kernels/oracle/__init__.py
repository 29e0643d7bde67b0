"""What the right answer is, and how much error is unavoidable. The engine decides the rest."""
