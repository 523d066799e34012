"""The perceptron with one hidden layer (eq. 6.12)."""
