"""How far a launch is: what its jobs report, and what the user sees."""
