"""The input and output processing of each network. `catalog.registry` lists them."""
