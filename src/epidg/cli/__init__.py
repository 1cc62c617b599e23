"""The `epidg` command. Each subcommand imports what it needs, so that help is instant."""
