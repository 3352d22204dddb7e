"""A series on its way through the node: spooled, complete, analysed, delivered, expired."""
