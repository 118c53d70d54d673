"""Blood vessels: the graph, and the endothelial cells that grow it."""
