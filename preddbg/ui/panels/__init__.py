"""The dockable panels. `registry` lists them."""
