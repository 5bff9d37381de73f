"""Made pairs: text with no translation, which a model translates for a run to train on.

`requests.py` says which text and which model, `checks.py` refuses the wrong language or direction,
`making.py` translates, and `store.py` keeps the result for a resumed run.
"""
