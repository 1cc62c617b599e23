"""What has finished, according to the stored records, and what is therefore left to do."""
