"""What the tests share. Nothing here uses mtable's C, so it can judge that C."""
