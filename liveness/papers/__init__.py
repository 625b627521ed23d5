"""The two published methods and the product's own, trained and tested by a dataset's protocol."""
