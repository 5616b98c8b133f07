"""What the columns of a table mean: numbers, categories and labels. Reading files is the job of ``cli``."""
