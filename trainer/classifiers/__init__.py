"""The baselines' classifiers: nearest-neighbour distances, and an SVM with one class per person."""
