"""What the tests run the product with."""
