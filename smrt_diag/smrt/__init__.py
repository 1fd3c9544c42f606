"""Everything that knows s-m-r-t. The other packages reach it only through tables of names."""
