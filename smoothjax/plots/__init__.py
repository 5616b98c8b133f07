"""Pictures of plain arrays. Imported only when something is drawn, since it loads matplotlib."""
