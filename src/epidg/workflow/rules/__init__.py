"""One class for each rule. It gives the rule's inputs, its resources and its work."""
