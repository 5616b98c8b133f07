"""Pictures and tables of plain arrays. Imported only to show one, since it loads matplotlib or jinja2."""
