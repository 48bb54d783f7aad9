"""One adapter per peer: a .py file for the peers' Python environment, or an .R file for Rscript.

An adapter has one function per job. It takes the inputs by name, does whatever is not to be timed, and
returns `fit`, which is timed, and `report`, which turns the fit into a dictionary that JSON can hold.
A Python job also gets `threads`.
"""
