"""What the rules in `workflow/rules/` call: their inputs, tasks and resources, and the executor."""
