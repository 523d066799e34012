"""The simple perceptron."""
