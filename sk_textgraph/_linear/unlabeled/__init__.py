"""Learning from unlabelled texts: guess their labels, and train on the guesses too."""
