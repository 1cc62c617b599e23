"""Run studies with Snakemake. The rules in the checkout's `workflow/rules/` call this package."""
