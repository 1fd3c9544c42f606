"""Deciding whether two differing SQL texts mean the same, without running either.

Start at `questions.settle`. `forms` reads both texts into typed trees with `analysis`, and
`matching` compares the trees, asking the server through `planner` how it prints their constants.
"""
