"""A random forest from scikit-learn, against MLServer."""
