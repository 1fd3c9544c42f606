"""What will the next deploy do to this database?

`plan` finds the migrations and their transactions, the dialect works out each statement's effects
(see `smrt_diag.effects`), `verdicts` judges those, and `formats/` presents the result.
"""
