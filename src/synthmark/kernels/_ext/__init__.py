"""The compiled modules, built from ext/. They trust their arguments; synthmark.kernels checks them."""
