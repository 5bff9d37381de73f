"""Keeping placeholders, markup, layout and glossary terms intact through a translation.

`rows` reads each input string: it finds those spans, and replaces them with what the model can
take. `search` finds a translation that holds them all, `restoring` puts them back, and `faults`
checks any translation against its source.
"""
