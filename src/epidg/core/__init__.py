"""What every package needs: stored files, locks, text, wording, and the project's own code."""
