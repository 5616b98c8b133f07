"""Pictures and tables of plain arrays. A picture's module loads matplotlib, so is imported only to draw."""
