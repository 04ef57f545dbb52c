//! Nothing is here: this package exists to own the workspace's tests and examples.
