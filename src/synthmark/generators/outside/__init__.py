"""Methods whose model comes from another package. Each is offered only where that package is installed."""
