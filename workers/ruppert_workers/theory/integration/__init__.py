"""Expectations over one step's samples, whether they are independent or Markov."""
