def select_by_evidence(refits, search):
    raise NotImplementedError
