"""The search behind ``learn``: candidates, their out-of-sample scores, and the order of trying them."""
