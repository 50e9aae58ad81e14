def write(judgement, folder):
    pass
