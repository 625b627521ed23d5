"""Error rates of scored takes, their intervals, and reports of them."""
