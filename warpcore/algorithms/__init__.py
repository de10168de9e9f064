"""The warping algorithms, one module per family; `table` names them."""
