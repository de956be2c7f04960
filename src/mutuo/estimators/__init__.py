"""Estimators of mutual information: arrays in, nats out."""
