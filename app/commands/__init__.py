"""What people and agents ask of Ally in comments."""
