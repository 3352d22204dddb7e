"""`fit`: models from a site's own tables. Only that command imports the statistics libraries."""
