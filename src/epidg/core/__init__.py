"""What every part needs: errors, stored files, settings, seeds and the project's own code."""
